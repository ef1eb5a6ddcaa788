/* Appends a tick to each of a thread's logs whenever V8 samples that thread. */
#pragma once

#include <array>

#include "tick_log.h"

/* One for each thread that runs JavaScript. Use it on that thread, unless a comment says more. */
class TickRecorder
{
public:
	explicit TickRecorder(v8::Isolate *isolate);
	~TickRecorder();

	/* Call after V8 has started sampling. There may be two logs: register's and the API's. */
	void add_log(TickLog *log);
	void remove_log(TickLog *log);

	/* Drains every log, since each gets the ticks of the faster profiler. Any thread may call
	 * it. */
	void drain_logs();

	/* Converts the captured context frames into labels, in every log. */
	void resolve_labels();

	TickBatch take_batch(TickLog &log);

	ContextFrames frames;

private:
	static void record_sample(void (*sample_stack)(void *), void *argument);
	bool has_logs() const;

	std::array<std::atomic<TickLog *>, 2> logs = {};
	std::mutex removal_lock;
	int64_t previous_cpu_nanos = 0;
};
