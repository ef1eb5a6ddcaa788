#include "supervisor/restart_policy.h"

/* Enough to pass RESTART_MAX_DELAY, and too few to overflow. */
static constexpr uint32_t MAX_DOUBLINGS = 16;

static void schedule_restart(struct restart_policy *policy, int64_t now)
{
	uint32_t earlier_failures = policy->failure_count++;
	policy->state = RESTART_PENDING;
	policy->restart_at = now;
	if (!earlier_failures)
		return;
	int64_t delay = RESTART_MIN_DELAY << MIN(earlier_failures - 1, MAX_DOUBLINGS);
	policy->restart_at += MIN(delay, RESTART_MAX_DELAY);
}

bool restart_policy_is_due(const struct restart_policy *policy, int64_t now)
{
	return policy->state == RESTART_PENDING && now >= policy->restart_at;
}

int64_t restart_policy_get_deadline(const struct restart_policy *policy)
{
	return policy->state == RESTART_PENDING ? MAX(policy->restart_at, 1) : 0;
}

void restart_policy_record_start(struct restart_policy *policy, int result, int64_t now)
{
	policy->started_at = now;
	if (result < 0)
		schedule_restart(policy, now);
	else
		policy->state = RESTART_RUNNING;
}

void restart_policy_record_exit(struct restart_policy *policy, int64_t now)
{
	if (now - policy->started_at >= RESTART_STABLE_UPTIME)
		policy->failure_count = 0;
	schedule_restart(policy, now);
}

void restart_policy_record_progress(struct restart_policy *policy)
{
	policy->failure_count = 0;
}

void restart_policy_postpone(struct restart_policy *policy, int64_t deadline)
{
	policy->restart_at = MAX(policy->restart_at, deadline);
}
