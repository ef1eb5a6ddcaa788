/*
 * Decides when a worker process starts again. The first failure restarts it at once, and each
 * consecutive failure doubles the delay. The caller passes the monotonic time as `now`.
 *
 *	if (restart_policy_is_due(&policy, now))
 *		restart_policy_record_start(&policy, worker_start(...), now);
 *	deadline = restart_policy_get_deadline(&policy);
 */
#pragma once

#include "base/util.h"

constexpr int64_t RESTART_MIN_DELAY = 10 * MILLISECOND;
constexpr int64_t RESTART_MAX_DELAY = 5 * SECOND;
/* An exit after this much uptime does not count as a consecutive failure. */
constexpr int64_t RESTART_STABLE_UPTIME = 60 * SECOND;

enum restart_state {
	RESTART_PENDING,
	RESTART_RUNNING,
};

/* A zeroed policy is due, for the worker's first start. */
struct restart_policy {
	enum restart_state state;
	uint32_t failure_count; /* consecutive */
	int64_t started_at, restart_at;
};

bool restart_policy_is_due(const struct restart_policy *policy, int64_t now);

/* Returns when the worker is due, or 0 while it runs. */
int64_t restart_policy_get_deadline(const struct restart_policy *policy);

/* `result` is that of worker_start(). A negative one counts as a failure. */
void restart_policy_record_start(struct restart_policy *policy, int result, int64_t now);

/* Schedules the restart of a worker that exited or was killed. */
void restart_policy_record_exit(struct restart_policy *policy, int64_t now);

/* The worker completed some work, so its next exit restarts it at once. */
void restart_policy_record_progress(struct restart_policy *policy);

/* Delays a pending restart until at least `deadline`. */
void restart_policy_postpone(struct restart_policy *policy, int64_t deadline);
