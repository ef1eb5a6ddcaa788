#include "supervisor/restart_policy.h"

#include <errno.h>

#include "support/suite.h"

static constexpr int64_t START_TIME = 1000 * SECOND;

/* Starts the worker, lets it exit after `uptime`, and returns the delay. Advances `*now`. */
static int64_t run_until_exit(struct restart_policy *policy, int64_t *now, int64_t uptime)
{
	ck_assert(restart_policy_is_due(policy, *now));
	restart_policy_record_start(policy, 0, *now);
	*now += uptime;
	restart_policy_record_exit(policy, *now);
	int64_t delay = restart_policy_get_deadline(policy) - *now;
	ck_assert(!restart_policy_is_due(policy, *now + delay - 1));
	*now += delay;
	return delay;
}

START_TEST(a_running_worker_is_never_due)
{
	struct restart_policy policy = {};
	ck_assert_int_gt(restart_policy_get_deadline(&policy), 0);
	restart_policy_record_start(&policy, 0, START_TIME);
	ck_assert(!restart_policy_is_due(&policy, INT64_MAX));
	ck_assert_int_eq(restart_policy_get_deadline(&policy), 0);
}
END_TEST

START_TEST(the_delay_doubles_up_to_the_maximum)
{
	struct restart_policy policy = {};
	int64_t now = START_TIME, expected = RESTART_MIN_DELAY;
	ck_assert_int_eq(run_until_exit(&policy, &now, MILLISECOND), 0);
	for (int i = 0; i < 100; i++) {
		ck_assert_int_eq(run_until_exit(&policy, &now, MILLISECOND), expected);
		expected = MIN(2 * expected, RESTART_MAX_DELAY);
	}
}
END_TEST

START_TEST(progress_or_a_long_uptime_resets_the_delay)
{
	struct restart_policy policy = {};
	int64_t now = START_TIME;
	run_until_exit(&policy, &now, MILLISECOND);
	ck_assert_int_gt(run_until_exit(&policy, &now, RESTART_STABLE_UPTIME - 1), 0);
	ck_assert_int_eq(run_until_exit(&policy, &now, RESTART_STABLE_UPTIME), 0);
	restart_policy_record_progress(&policy);
	ck_assert_int_eq(run_until_exit(&policy, &now, MILLISECOND), 0);
}
END_TEST

START_TEST(a_failed_start_backs_off)
{
	struct restart_policy policy = {};
	restart_policy_record_start(&policy, -EAGAIN, START_TIME);
	restart_policy_record_start(&policy, -EAGAIN, START_TIME);
	ck_assert_int_eq(restart_policy_get_deadline(&policy), START_TIME + RESTART_MIN_DELAY);
}
END_TEST

START_TEST(postponing_never_advances_a_restart)
{
	struct restart_policy policy = {};
	restart_policy_postpone(&policy, START_TIME + SECOND);
	restart_policy_postpone(&policy, START_TIME);
	ck_assert_int_eq(restart_policy_get_deadline(&policy), START_TIME + SECOND);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_running_worker_is_never_due);
	tcase_add_test(tests, the_delay_doubles_up_to_the_maximum);
	tcase_add_test(tests, progress_or_a_long_uptime_resets_the_delay);
	tcase_add_test(tests, a_failed_start_backs_off);
	tcase_add_test(tests, postponing_never_advances_a_restart);
}
