/* The worker process in which `run` and `record -o` run the native recorder. */
#pragma once

#include "producer/perf/recorder.h"
#include "supervisor/worker.h"

struct sampler_process {
	struct worker worker;
	struct recorder_options options;
	struct recorder_report report; /* its error is also that of a failed start */
};

/* Returns once sampling has begun. The caller sets `options`. */
[[nodiscard]] int sampler_process_start(struct sampler_process *sampler, struct loop *loop);

/* Asks it to send its profile and exit, for which the caller must keep running the daemon. */
void sampler_process_request_stop(struct sampler_process *sampler);

static inline bool sampler_process_is_running(const struct sampler_process *sampler)
{
	return sampler->worker.pid;
}
