/* The variables that make Node processes profile themselves. node/lib/continuous.js reads them. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "supervisor/options.h"

static constexpr int64_t DEFAULT_RUN_INTERVAL_NANOS = MILLISECOND;

/* Sets them in this process, for the command to inherit. */
[[nodiscard]] int node_environment_set(const struct options *options, const char *socket_path,
				       struct error *error);

/* Makes Node processes write a perf map for the native sampler instead. */
[[nodiscard]] int node_environment_enable_perf_map(struct error *error);

/* Whether NAME=value entries, each followed by a NUL, would make a Node process profile itself. */
bool node_environment_enables_profiler(text_t environment);
