/*
 * Sends a profile to the daemon in each period. The JavaScript thread only replaces one profile
 * with the next. A timer thread writes the finished one into the ring, and deletes it.
 */
#pragma once

#include "daemon_client.h"
#include "heap_sampler.h"
#include "time_sampler.h"
#include "timer_thread.h"

struct ContinuousOptions {
	ClientConfig client;
	Labels common_labels;
	TimeOptions time;
	int64_t first_period_nanos, period_nanos;
};

/* Use it on the isolate's thread. */
class ContinuousProfiler
{
public:
	/*
	 * `heap_sampler` may be null. Any thread may call `request_interrupt`, which must lead to a
	 * call of rotate_if_due().
	 */
	ContinuousProfiler(TickRecorder &recorder, InlineMaps &maps, HeapSampler *heap_sampler,
			   ContinuousOptions options, std::function<void()> request_interrupt);

	/* Delivers the unfinished period. */
	~ContinuousProfiler();

	void rotate_if_due();

	/* Delivers the unfinished period, and continues sampling. */
	void flush();

	HeapSampler *const heap_sampler;

private:
	enum class State {
		SAMPLING,
		ROTATION_DUE,
		DELIVERY_DUE
	};

	int64_t run_timer();
	void finish_period(TimeProfile profile);
	void deliver_if_due();

	TickRecorder &recorder;
	TimeSampler time_sampler;
	const int64_t period_nanos;
	const std::function<void()> request_interrupt;

	/* While the state is DELIVERY_DUE, the profiles belong to the holder of `delivery_lock`. */
	std::atomic<State> state = State::SAMPLING;
	TimeProfile time_profile;
	RawProfile heap_profile;

	std::mutex delivery_lock;
	DaemonClient client;
	int64_t rotation_deadline;

	std::optional<TimerThread> timer;
};
