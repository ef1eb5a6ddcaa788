/*
 * The daemon's pipelines. An executor is one pipeline with the state that supervising it takes. The
 * first always runs. The others start when a job is placed on them, and stop when they are unused.
 */
#pragma once

#include "daemon/placement.h"
#include "daemon/plugins.h"
#include "supervisor/watchdog.h"

/* Longer than a producer's usual period, so that the normalizer's source maps stay loaded. */
constexpr int64_t EXECUTOR_IDLE_TIMEOUT = 120 * SECOND;

enum executor_state {
	EXECUTOR_UNUSED,  /* has no ring and no process */
	EXECUTOR_STOPPED, /* has its rings and its plug-ins, but no built-in worker */
	EXECUTOR_RUNNING,
};

struct executor {
	struct executor_pool *pool;
	struct pipeline *pipeline;
	enum executor_state state;
	struct plugin_set plugins;
	int64_t idle_deadline; /* 0 while it has work */

	VECTOR(bool) attached_slots; /* whether the normalizer has mapped the ring of each slot */
	u32_vector closed_slots;     /* which it has yet to unmap */

	/* Owned by recovery.c. */
	struct watchdog normalizer_watchdog;
	VECTOR(struct watchdog) encoder_watchdogs;
};

struct executor_pool {
	/* Set by the owner. The other pipelines copy the settings of `first_pipeline`. */
	struct pipeline *first_pipeline;
	struct sink *sink;
	const struct config *config;

	/* Shared, so that no pipeline starts during the back-off of another. */
	struct restart_policy restart_policy;
	uint32_t count; /* of `executors` that have been initialized */
	struct executor executors[MAX_PIPELINES];
};

#define FOR_EACH_EXECUTOR(each, pool)                                                              \
	for (typeof(&(pool)->executors[0]) each = (pool)->executors;                               \
	     (each) < (pool)->executors + (pool)->count; (each)++)

static inline struct executor *pipeline_get_executor(const struct pipeline *pipeline)
{
	return pipeline->owner;
}

/* Does nothing if the executor is running. A failure starts the back-off of `restart_policy`. */
[[nodiscard]] int executor_pool_start(struct executor_pool *pool, uint32_t index, int64_t now);

/* Kills the normalizer and the built-in encoders. The owner replays their jobs. */
void executor_kill_built_ins(struct executor *executor);

/* Counts a restart of `stage` in the same stage of the first pipeline, which `stats` shows. */
void executor_count_restart(const struct executor *executor, const struct stage *stage);

/* Replaces the built-in workers after the settings changed. No job may be running. */
void executor_pool_reconfigure(struct executor_pool *pool);

/* Supervises the plug-ins, and stops unused pipelines. Returns the next deadline, or 0. */
int64_t executor_pool_run_timers(struct executor_pool *pool, const struct placement *placement,
				 int64_t now);

uint32_t executor_pool_count_running(const struct executor_pool *pool);
bool executor_pool_has_pending_plugins(const struct executor_pool *pool);
void executor_pool_stop(struct executor_pool *pool);
