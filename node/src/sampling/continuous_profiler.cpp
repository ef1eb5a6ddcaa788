#include "continuous_profiler.h"

/*
 * Deleting a profile only frees its nodes, and drops atomic reference counts that V8's profiler
 * thread drops too. V8 does not promise that, so an untested version deletes on the isolate's
 * thread.
 */
static constexpr bool CAN_DELETE_OFF_THREAD = V8_MAJOR_VERSION <= 14;

ContinuousProfiler::ContinuousProfiler(TickRecorder &own_recorder, InlineMaps &maps,
				       HeapSampler *own_heap_sampler, ContinuousOptions options,
				       std::function<void()> callback)
    : heap_sampler(own_heap_sampler), recorder(own_recorder),
      time_sampler(recorder, maps, options.time), period_nanos(options.period_nanos),
      request_interrupt(std::move(callback)),
      client(std::move(options.client), std::move(options.common_labels), maps.get_fd()),
      rotation_deadline(clock_get_nanos(CLOCK_MONOTONIC) + options.first_period_nanos)
{
	timer.emplace([this] { return run_timer(); });
}

ContinuousProfiler::~ContinuousProfiler()
{
	timer.reset();
	deliver_if_due();
	finish_period(time_sampler.stop());
	deliver_if_due();
}

void ContinuousProfiler::finish_period(TimeProfile profile)
{
	time_profile = std::move(profile);
	if (heap_sampler)
		heap_profile = heap_sampler->take_profile();
	state = State::DELIVERY_DUE;
}

void ContinuousProfiler::rotate_if_due()
{
	if (state != State::ROTATION_DUE)
		return;
	finish_period(time_sampler.rotate());
	if (timer)
		timer->wake();
}

void ContinuousProfiler::flush()
{
	std::scoped_lock guard(delivery_lock);
	deliver_if_due();
	finish_period(time_sampler.rotate());
	deliver_if_due();
}

void ContinuousProfiler::deliver_if_due()
{
	if (state != State::DELIVERY_DUE)
		return;
	client.deliver(time_profile);
	if (!heap_profile.nodes.empty())
		client.deliver(heap_profile);

	/* The rotation after a stall restarts V8's profiler, so it is due at once. */
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	if (time_profile.has_stalled())
		rotation_deadline = now;
	else if (rotation_deadline <= now)
		rotation_deadline =
			std::max(rotation_deadline + period_nanos, now + period_nanos / 2);

	heap_profile = {};
	if (CAN_DELETE_OFF_THREAD)
		time_profile = {};
	state = State::SAMPLING;
}

int64_t ContinuousProfiler::run_timer()
{
	std::scoped_lock guard(delivery_lock);
	client.connect();
	recorder.drain_logs();
	deliver_if_due();

	int64_t remaining_nanos = rotation_deadline - clock_get_nanos(CLOCK_MONOTONIC);
	State expected = State::SAMPLING;
	bool is_due = remaining_nanos <= 0 &&
		      state.compare_exchange_strong(expected, State::ROTATION_DUE);
	if (is_due || recorder.frames.has_frames())
		request_interrupt();
	int64_t poll_nanos = time_sampler.get_poll_interval_nanos();
	return remaining_nanos > 0 ? std::min(remaining_nanos, poll_nanos) : poll_nanos;
}
