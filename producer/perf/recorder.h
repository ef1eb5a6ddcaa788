/* The recorder's event loop: from the kernel's records to profiles in the daemon's rings. */
#pragma once

#include "base/error.h"
#include "producer/perf/recorder_options.h"

struct recorder_report {
	struct error error;
	uint64_t sample_count, truncated_count, lost_count;
	uint64_t dropped_profile_count;
	bool has_skipped_node;
};

struct recorder;

/* Starts sampling. The error names the setting or capability that is missing. */
[[nodiscard]] int recorder_open(struct recorder **opened, const struct recorder_options *options,
				struct error *error);

/* Records until `stop_fd` is readable, the duration is over or the process exits. Frees `recorder`.
 */
void recorder_run(struct recorder *recorder, int stop_fd, struct recorder_report *report);
