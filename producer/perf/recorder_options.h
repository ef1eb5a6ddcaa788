#pragma once

#include <sys/types.h>

#include "base/util.h"

static constexpr int64_t MIN_RECORDER_INTERVAL = 50 * MICROSECOND;

enum recorder_target {
	RECORD_COMMAND, /* the programs that `pid` starts from now on */
	RECORD_PROCESS,
	RECORD_CGROUP,
	RECORD_HOST,
};

/* The strings must outlive the recorder. */
struct recorder_options {
	enum recorder_target target;
	pid_t pid;
	const char *cgroup;
	const char *socket;
	const char *service; /* nullptr for each process's own */
	int64_t interval_nanos;
	int64_t duration_nanos; /* 0 for no limit */
	/* A profile for each process and period, or else one profile of all processes at the end.
	 */
	bool is_continuous;
	int64_t period_nanos;
	int64_t timeout_nanos; /* for the daemon to store the last profiles */
	bool has_timestamps;
	bool skips_node;	      /* which has a sampler of its own */
	uint32_t temporary_perf_maps; /* a bit for each frame type whose map is deleted at exit */
};
