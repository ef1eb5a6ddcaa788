#include "time_sampler.h"

#include <algorithm>
#include <utility>

#include "cpu_accounting.h"
#include "sigprof.h"
#include "warning.h"

/* Bounds the pause that resolves labels, and how long a captured context frame is kept alive. */
static constexpr int64_t TICKS_PER_POLL = 64;

TimeSampler::TimeSampler(TickRecorder &own_recorder, InlineMaps &own_maps, TimeOptions own_options)
    : recorder(own_recorder), maps(own_maps), options(own_options),
      profiler(v8::CpuProfiler::New(v8::Isolate::GetCurrent()))
{
	sigprof_reserve();
	profiler->SetSamplingInterval(options.interval_micros);
	start();
}

TimeSampler::~TimeSampler()
{
	if (state != State::STOPPED)
		stop();
	profiler->Dispose();
}

int64_t TimeSampler::get_poll_interval_nanos() const
{
	return TICKS_PER_POLL * options.interval_micros * MICROSECOND;
}

v8::ProfilerId TimeSampler::start_profile()
{
	v8::HandleScope scope(v8::Isolate::GetCurrent());
	return profiler->Start(v8::CpuProfilingOptions()).id;
}

void TimeSampler::start()
{
	current_profile = start_profile();
	state = State::RUNNING;
	recorder.add_log(&log);
	non_javascript_cpu_nanos = cpu_get_non_javascript_nanos();
}

TimeProfile TimeSampler::finish_profile(v8::ProfilerId id)
{
	TimeProfile profile;
	int64_t previous_nanos =
		std::exchange(non_javascript_cpu_nanos, cpu_get_non_javascript_nanos());
	if (options.is_main_thread)
		profile.info.non_js_cpu_nanos =
			std::max<int64_t>(non_javascript_cpu_nanos - previous_nanos, 0);

	profile.tree.reset(profiler->Stop(id));
	maps.archive_pending_maps();
	profile.maps = &maps;
	profile.writes_line_hits = options.records_lines;
	profile.batch = recorder.take_batch(log);
	profile.info.interval = options.interval_micros * MICROSECOND;
	profile.info.time_nanos = clock_get_nanos(CLOCK_REALTIME);
	profile.epoch_offset_nanos = (profile.info.time_nanos - clock_get_nanos(CLOCK_MONOTONIC)) /
				     MICROSECOND * MICROSECOND;
	return profile;
}

TimeProfile TimeSampler::rotate()
{
	if (state == State::STALLED) {
		TimeProfile profile = stop();
		start();
		cpu_find_profiler_threads();
		return profile;
	}

	/* With the next profile started first, V8 keeps its thread and its map of the code. */
	TimeProfile profile = finish_profile(std::exchange(current_profile, start_profile()));
	state = profile.has_stalled() ? State::STALLED : State::RUNNING;
	if (state == State::STALLED)
		warn_once(
			Warning::SAMPLER_STALLED,
			"V8's profiler stopped processing samples, so some are missing; restarting it");
	return profile;
}

TimeProfile TimeSampler::stop()
{
	TimeProfile profile = finish_profile(current_profile);
	state = State::STOPPED;
	recorder.remove_log(&log);
	return profile;
}
