/* The data that V8's samples lack, CPU time and labels, with a tick for each SIGPROF. */
#pragma once

#include <deque>
#include <mutex>

#include "context_frames.h"

struct Tick {
	int64_t start_micros, end_micros; /* of the signal handler, on V8's monotonic clock */
	int64_t cpu_nanos;		  /* of the thread, since the previous tick */
	/* An index plus one, or 0: of a context frame, and after assign_labels() of a label set. */
	uint32_t labels;
};

/* Deques grow without copying, so appending never causes a long pause. */
struct TickBatch {
	std::deque<Tick> ticks;
	std::deque<Labels> label_sets;
	size_t truncated_label_count = 0;
};

/* A ring that the signal handler fills, and the batch that it is drained into. */
class TickLog
{
public:
	static constexpr size_t CAPACITY = 4096;

	/* Async-signal-safe. If the ring is full, the next tick gets this one's CPU time. */
	void append(Tick tick);

	/* Empties the ring into the batch. Any thread may call it. */
	void drain();

	/* `labels` has the label set of each frame that was captured since the previous call. */
	void assign_labels(LabelSets labels);

	/* Call it directly after assign_labels(). */
	TickBatch take_batch();

private:
	void drain_locked();

	Tick ring[CAPACITY];
	std::atomic<size_t> write_position = 0, read_position = 0;
	int64_t unlogged_cpu_nanos = 0;

	std::mutex batch_lock;
	TickBatch batch;
	size_t assigned_count = 0;
};
