#include "supervisor/watchdog.h"

#include "daemon/config.h"
#include "support/suite.h"

static constexpr int64_t TIMEOUT = 20 * SECOND;

/* Checks whenever the watchdog is due. Returns the time of the first report, or -1. */
static int64_t run_checks(struct watchdog *watchdog, bool has_work, uint64_t progress_per_check,
			  int64_t timeout)
{
	for (uint64_t i = 0; i < 100; i++) {
		int64_t now = watchdog->next_check;
		if (watchdog_check(watchdog, has_work, i * progress_per_check, now, timeout))
			return now;
	}
	return -1;
}

START_TEST(only_a_worker_with_work_and_no_progress_is_reported)
{
	ck_assert_int_eq(run_checks(&(struct watchdog){}, true, 0, TIMEOUT), TIMEOUT);
	ck_assert_int_eq(run_checks(&(struct watchdog){}, false, 0, TIMEOUT), -1);
	ck_assert_int_eq(run_checks(&(struct watchdog){}, true, 1, TIMEOUT), -1);
}
END_TEST

START_TEST(the_default_timeout_replaces_a_worker_within_a_minute)
{
	struct config config;
	config_init(&config);
	/* In the worst case, the worker stalls just after a check at time 0. */
	struct watchdog watchdog = {};
	ck_assert(!watchdog_check(&watchdog, true, 1, 0, config.worker_timeout));
	int64_t reported_at = run_checks(&watchdog, true, 0, config.worker_timeout);
	ck_assert_int_ge(reported_at, config.worker_timeout);
	ck_assert_int_lt(reported_at, 60 * SECOND);
}
END_TEST

START_TEST(a_suspended_supervisor_does_not_report_its_workers)
{
	struct watchdog watchdog = {};
	ck_assert(!watchdog_check(&watchdog, true, 0, 0, TIMEOUT));
	ck_assert(!watchdog_check(&watchdog, true, 0, 100 * TIMEOUT, TIMEOUT));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, only_a_worker_with_work_and_no_progress_is_reported);
	tcase_add_test(tests, the_default_timeout_replaces_a_worker_within_a_minute);
	tcase_add_test(tests, a_suspended_supervisor_does_not_report_its_workers);
}
