/* Sweeps of a tenant's directory and of a spool, with an injected clock. */
#include "storage/sweep.h"

#include <errno.h>

#include "scratch.h"
#include "storage/spool_sweep.h"

#define STEM "20270115T080000.000000000Z-0000000000000000000000000000000"

static constexpr int64_t NOW = 1000000 * SECOND;
static constexpr int FILE_COUNT = 10;

static int64_t get_injected_time(void)
{
	return NOW;
}

static bool is_pprof_extension(const void *, const char *extension)
{
	return strcmp(extension, ".pb.gz") == 0;
}

static struct sweep sweep = {
	.directory = "a",
	.limits = { { UINT64_MAX }, { UINT64_MAX }, 0, NOW, NOW },
	.get_time = get_injected_time,
	.is_store_extension = is_pprof_extension,
};
static struct sweep_result result;

static const char *format_path(int index)
{
	static char path[128];
	snprintf(path, sizeof(path), "a/app/time/" STEM "%d.pb.gz", index);
	return path;
}

/* File N is 10 - N seconds old. */
static void create_store(void)
{
	enter_scratch_directory();
	ck_assert_int_eq(make_directory_path("a/app/time", 0700), 0);
	for (int i = 0; i < FILE_COUNT; i++)
		create_file(format_path(i), NOW - (FILE_COUNT - i) * SECOND);
}

static const char *list_remaining(void)
{
	static char digits[FILE_COUNT + 1];
	char *end = digits;
	for (int i = 0; i < FILE_COUNT; i++) {
		if (file_exists(format_path(i)))
			*end++ = (char)('0' + i);
	}
	*end = '\0';
	return digits;
}

static void assert_sweep_leaves(const char *expected)
{
	ck_assert_int_eq(sweep_run(&sweep, &result), 0);
	ck_assert_str_eq(list_remaining(), expected);
}

START_TEST(expires_old_files_then_evicts_to_the_target)
{
	sweep.limits.expired_before = NOW - 8 * SECOND;
	assert_sweep_leaves("23456789");
	ck_assert(result.expired_count == 2 && !result.evicted_count);
	ck_assert_int_eq(result.remaining.oldest_time, NOW - 8 * SECOND);

	sweep.limits.bytes = (struct sweep_quota){ 32 * KIB, 20 * KIB };
	assert_sweep_leaves("23456789");
	sweep.limits.bytes.max--;
	assert_sweep_leaves("56789");
	ck_assert(result.evicted_count == 3 && result.removed_bytes == 12 * KIB);
	ck_assert(result.remaining.files == 5 && result.remaining.services == 1);
}
END_TEST

START_TEST(keeps_files_in_flight_and_foreign_files)
{
	create_file("a/app/time/notes.txt", SECOND);
	create_file("a/app/time/" STEM "0.pb.gz.keep", SECOND);
	sweep.limits.files = (struct sweep_quota){ 1, 0 };
	sweep.limits.protected_from = NOW - 3 * SECOND;
	sweep.limits.counted_before = NOW - SECOND;
	assert_sweep_leaves("789");
	ck_assert_uint_eq(result.remaining.files, 2);
	ck_assert(file_exists("a/app/time/notes.txt") &&
		  file_exists("a/app/time/" STEM "0.pb.gz.keep"));
}
END_TEST

START_TEST(a_file_from_the_future_does_not_outlive_later_files)
{
	create_file(format_path(0), 2 * NOW);
	create_file(format_path(1), 3 * NOW);
	assert_sweep_leaves("0123456789");
	create_file(format_path(9), NOW + 1);
	sweep.limits.protected_from = sweep.limits.counted_before = NOW + 2;
	sweep.limits.files = (struct sweep_quota){ 2, 2 };
	assert_sweep_leaves("19");
}
END_TEST

START_TEST(a_read_only_sweep_only_counts)
{
	sweep.is_read_only = true;
	sweep.limits.expired_before = NOW;
	assert_sweep_leaves("0123456789");
	ck_assert_uint_eq(result.remaining.bytes, 40 * KIB);
	sweep.directory = "missing";
	assert_sweep_leaves("0123456789");
	ck_assert_uint_eq(result.remaining.files, 0);
}
END_TEST

START_TEST(a_failed_allocation_removes_nothing)
{
	sweep.limits.files = (struct sweep_quota){ 1, 1 };
	for (long nth = 1;; nth++) {
		fail_allocation(nth);
		int err = sweep_run(&sweep, &result);
		bool has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_int_eq(err, has_failed ? -ENOMEM : 0);
		ck_assert_str_eq(list_remaining(), has_failed ? "0123456789" : "9");
		if (!has_failed) {
			ck_assert_int_gt(nth, 2);
			return;
		}
	}
}
END_TEST

static int64_t get_expiry_time(const void *, const char *tenant)
{
	return strcmp(tenant, "a") == 0 ? NOW : 0;
}

START_TEST(a_spool_is_summed_and_expired_by_tenant)
{
	create_file(STEM "0@a@.otlp.gz", NOW - 1);
	create_file(".sent-" STEM "0@a@.otlp.gz", NOW);
	create_file(STEM "1@b@.otlp.gz", NOW - 1);
	create_file(STEM "2@a@.otlp.gz", NOW);
	create_file(STEM "3@b@.otlp.gz", NOW);

	spool_usage_vector usages = {};
	struct spool_sweep spool = { "." };
	ck_assert_int_eq(spool_sweep_run(&spool, &usages), 0);
	ck_assert(vector_get_count(&usages) == 2 && usages.items[0].bytes == 8 * KIB);

	spool.get_expiry_time = get_expiry_time;
	ck_assert_int_eq(spool_sweep_run(&spool, &usages), 0);
	ck_assert(usages.items[0].files == 1 && usages.items[0].expired_count == 1);
	ck_assert(usages.items[1].files == 2 && !usages.items[1].expired_count);
	ck_assert(!file_exists(".sent-" STEM "0@a@.otlp.gz"));

	vector_free(&usages);
	fail_allocation(1);
	ck_assert_int_eq(spool_sweep_run(&spool, &usages), -ENOMEM);
	vector_free(&usages);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create_store, remove_scratch_directory);
	tcase_add_test(tests, expires_old_files_then_evicts_to_the_target);
	tcase_add_test(tests, keeps_files_in_flight_and_foreign_files);
	tcase_add_test(tests, a_file_from_the_future_does_not_outlive_later_files);
	tcase_add_test(tests, a_read_only_sweep_only_counts);
	tcase_add_test(tests, a_failed_allocation_removes_nothing);
	tcase_add_test(tests, a_spool_is_summed_and_expired_by_tenant);
}
