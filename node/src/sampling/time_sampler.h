/* V8's CPU profiler, with CPU time and labels for each sample. */
#pragma once

#include "tick_recorder.h"
#include "time_profile.h"

struct TimeOptions {
	int interval_micros;
	bool is_main_thread; /* only its profiles have the CPU time of other threads */
	bool records_lines;
};

/* Use it on the isolate's thread. Destroy its profiles before it, and never during a call. */
class TimeSampler
{
public:
	TimeSampler(TickRecorder &recorder, InlineMaps &maps, TimeOptions options);
	~TimeSampler();

	/* Ends the current profile and starts the next. */
	TimeProfile rotate();

	/* Ends the last profile. */
	TimeProfile stop();

	/* The longest time between calls that drain the ticks and resolve their labels. */
	int64_t get_poll_interval_nanos() const;

private:
	enum class State {
		STOPPED,
		RUNNING,
		STALLED
	};

	void start();
	v8::ProfilerId start_profile();
	TimeProfile finish_profile(v8::ProfilerId id);

	TickRecorder &recorder;
	InlineMaps &maps;
	const TimeOptions options;
	TickLog log;
	v8::CpuProfiler *profiler;
	v8::ProfilerId current_profile = 0;
	State state = State::STOPPED;
	int64_t non_javascript_cpu_nanos = 0;
};
