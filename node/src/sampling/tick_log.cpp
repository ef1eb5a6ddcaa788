#include "tick_log.h"

#include <utility>

void TickLog::append(Tick tick)
{
	size_t position = write_position.load(std::memory_order_relaxed);
	tick.cpu_nanos = unlogged_cpu_nanos += tick.cpu_nanos;
	/* Acquire and release pair with drain_locked(), at the other end of the ring. */
	if (position - read_position.load(std::memory_order_acquire) == CAPACITY)
		return;
	ring[position % CAPACITY] = tick;
	unlogged_cpu_nanos = 0;
	write_position.store(position + 1, std::memory_order_release);
}

void TickLog::drain_locked()
{
	size_t end = write_position.load(std::memory_order_acquire);
	for (size_t position = read_position.load(std::memory_order_relaxed); position < end;
	     position++)
		batch.ticks.push_back(ring[position % CAPACITY]);
	read_position.store(end, std::memory_order_release);
}

void TickLog::drain()
{
	std::scoped_lock guard(batch_lock);
	drain_locked();
}

void TickLog::assign_labels(LabelSets labels)
{
	std::scoped_lock guard(batch_lock);
	drain_locked();
	auto first_set = static_cast<uint32_t>(batch.label_sets.size());
	for (; assigned_count < batch.ticks.size(); assigned_count++) {
		Tick &tick = batch.ticks[assigned_count];
		tick.labels = tick.labels ? first_set + tick.labels : 0;
	}
	for (Labels &set : labels.sets)
		batch.label_sets.push_back(std::move(set));
	batch.truncated_label_count += labels.truncated_count;
}

TickBatch TickLog::take_batch()
{
	std::scoped_lock guard(batch_lock);
	assigned_count = 0;
	return std::exchange(batch, {});
}
