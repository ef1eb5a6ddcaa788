/* The store clock across restarts, with injected readings of the system's clocks. */
#include "storage/store_clock.h"

#include "scratch.h"
#include "storage/layout.h"

static constexpr int64_t DAY = 86400 * SECOND;
static constexpr int64_t START = 20000 * DAY;

/* Runs for 10 days from START, and then restarts at `reading`. Returns the time after that. */
static int64_t restart_at(struct store_clock *clock, struct clock_reading reading)
{
	*clock = (struct store_clock){};
	store_clock_resume(clock, &(struct clock_reading){ "first", DAY, START });
	ck_assert_int_eq(store_clock_save(clock, AT_FDCWD, START + 10 * DAY), 0);
	store_clock_load(clock, AT_FDCWD);
	store_clock_resume(clock, &reading);
	int64_t now = reading.boot_time + clock->offset;
	ck_assert_int_eq(store_clock_save(clock, AT_FDCWD, now), 0);
	store_clock_load(clock, AT_FDCWD);
	return now;
}

START_TEST(downtime_within_one_boot_adds_to_ages)
{
	struct store_clock clock;
	int64_t now =
		restart_at(&clock, (struct clock_reading){ "first", 41 * DAY, START + 40 * DAY });
	ck_assert_int_eq(now, START + 40 * DAY);
	ck_assert_int_eq(store_clock_subtract(&clock, now, 30 * DAY), START + 10 * DAY);
}
END_TEST

START_TEST(a_forward_step_adds_to_no_age)
{
	struct store_clock clock;
	struct clock_reading readings[] = { { "first", 11 * DAY, START + 400 * DAY },
					    { "second", SECOND, START + 400 * DAY } };
	int64_t now = restart_at(&clock, readings[_i]);
	ck_assert_int_eq(now, START + 400 * DAY);
	ck_assert_int_eq(store_clock_subtract(&clock, now, 10 * DAY), START);
	ck_assert_int_eq(store_clock_subtract(&clock, now + 3 * DAY, 10 * DAY), START + 3 * DAY);
	ck_assert_int_eq(store_clock_subtract(&clock, now + 12 * DAY, 10 * DAY), now + 2 * DAY);
	ck_assert_int_eq(store_clock_subtract(&clock, now, INT64_MAX), 0);
}
END_TEST

START_TEST(a_backward_step_does_not_reorder_files)
{
	struct store_clock clock;
	ck_assert_int_eq(restart_at(&clock, (struct clock_reading){ "first", 12 * DAY, DAY }),
			 START + 11 * DAY);
	int64_t now = restart_at(&clock, (struct clock_reading){ "second", SECOND, DAY });
	ck_assert_int_eq(now, START + 10 * DAY + STORE_CLOCK_SAVE_INTERVAL);
	ck_assert_int_eq(store_clock_subtract(&clock, now, 10 * DAY), START);
}
END_TEST

START_TEST(many_reboots_keep_the_longest_gap_and_let_files_expire)
{
	struct store_clock clock;
	int64_t now = restart_at(&clock, (struct clock_reading){ "second", 0, START + 400 * DAY });
	for (int i = 0; i < 100; i++) {
		struct clock_reading reading = { .wall_time = now += DAY };
		snprintf(reading.boot_id, sizeof(reading.boot_id), "%d", i);
		store_clock_resume(&clock, &reading);
	}
	ck_assert_int_eq(clock.gaps[0].end, START + 400 * DAY);
	ck_assert_int_eq(store_clock_subtract(&clock, now, 30 * DAY),
			 now - (30 + STORE_CLOCK_MAX_GAPS - 1) * DAY);
}
END_TEST

START_TEST(a_damaged_file_gives_no_history)
{
	struct store_clock clock = { .saved_time = 1 };
	create_file(LAYOUT_CLOCK_FILE, SECOND);
	store_clock_load(&clock, AT_FDCWD);
	ck_assert_int_eq(clock.saved_time, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch_directory, remove_scratch_directory);
	tcase_add_test(tests, downtime_within_one_boot_adds_to_ages);
	tcase_add_loop_test(tests, a_forward_step_adds_to_no_age, 0, 2);
	tcase_add_test(tests, a_backward_step_does_not_reorder_files);
	tcase_add_test(tests, many_reboots_keep_the_longest_gap_and_let_files_expire);
	tcase_add_test(tests, a_damaged_file_gives_no_history);
}
