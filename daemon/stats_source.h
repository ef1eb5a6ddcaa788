/* The state that the statistics and the readiness probe are computed from. */
#pragma once

#include "daemon/executor.h"
#include "supervisor/exports.h"

struct reload_stats {
	uint64_t count;
	struct error error; /* of the last attempt */
};

struct stats_source {
	const struct tenant_table *tenants;
	const struct executor_pool *pool;
	const struct exports *exports; /* may be nullptr */
	struct reload_stats reload;
	bool is_draining;
};

/* Returns why the daemon cannot store a new profile now, or nullptr if it can. */
const char *stats_get_unready_reason(const struct stats_source *source);
