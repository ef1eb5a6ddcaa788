/* Serves /metrics, /healthz and /readyz from its own process, so the supervisor parses no HTTP. */
#pragma once

#include "daemon/stats.h"
#include "supervisor/restart_policy.h"
#include "supervisor/watchdog.h"

/* A zeroed one is disabled. */
struct metrics {
	bool is_enabled;
	const struct stats_source *source;
	int socket;
	struct worker worker;
	struct restart_policy restart_policy;
	struct watchdog watchdog;
};

/* Listens on `address`, which is [HOST:]PORT, and logs the URL. */
[[nodiscard]] int metrics_listen(struct metrics *metrics, const struct stats_source *source,
				 const char *address, struct error *error);

/* Starts or replaces the process as due. Returns the next deadline, or 0. */
int64_t metrics_run_timers(struct metrics *metrics, int64_t now);

void metrics_stop(struct metrics *metrics);
