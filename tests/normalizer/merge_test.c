#include <stdio.h>

#include "normalizer/merge/merge.h"
#include "profile/attributes.h"
#include "support/profiles.h"

static constexpr uint32_t SAMPLE_COUNT = 12;
static constexpr int64_t WHOLE_TOTAL = (1 << SAMPLE_COUNT) - 1;
static constexpr uint32_t MAX_INPUTS = 8;
static const uint8_t whole_id[STACKPIPE_ID_SIZE] = "0123456789abcde";

struct merge_result {
	int64_t total, duration_nanos;
	uint32_t notes;
};

static int merge_profiles(const struct builder *inputs, size_t count, struct merge_result *result)
{
	struct merge merge = {};
	struct error error = {};
	for (size_t i = 0; i < count && merge_add(&merge, &inputs[i].profile, &error) >= 0; i++)
		continue;
	int err = error.code ? error.code : merge_finish(&merge, false, &error);
	*result = (struct merge_result){ merge.builder.metadata.totals[0],
					 merge.builder.metadata.duration_nanos, merge.notes };
	merge_free(&merge);
	return err;
}

/* Sample i has the value 2^i, so a total shows which samples it has. The whole range is no chunk.
 */
static void create_chunk(struct builder *builder, const char *type, struct chunk_range range)
{
	begin_profile(builder, type, "bytes");
	for (uint32_t i = range.first; i < range.end; i++) {
		char name[16];
		snprintf(name, sizeof(name), "f%u", i);
		add_sample(builder, name, "", 1 << i);
	}
	memcpy(builder->metadata.id, whole_id, sizeof(whole_id));
	if (range.end - range.first < SAMPLE_COUNT)
		chunk_id_create(builder->metadata.id, whole_id, range.first,
				range.end - range.first);
	builder->metadata.duration_nanos = SECOND;
	builder->metadata.time_nanos = SECOND + range.first * MILLISECOND;
	add_resource_attribute(builder, ATTRIBUTE_PROCESS, "process");
	add_resource_attribute(builder, ATTRIBUTE_ITERATIONS, "5");
	finish_profile(builder);
}

static const struct {
	struct chunk_range ranges[MAX_INPUTS];
	int64_t expected;
} chunk_cases[] = {
	{ { { 0, 5 }, { 5, 12 } }, WHOLE_TOTAL },
	{ { { 0, 12 }, { 0, 5 }, { 5, 12 } }, WHOLE_TOTAL },
	{ { { 5, 12 }, { 0, 12 } }, WHOLE_TOTAL },
	{ { { 0, 2 }, { 0, 2 }, { 3, 4 } }, 0b1011 },
	/* Two destinations split the profile differently, and only one received all of it. */
	{ { { 0, 7 }, { 8, 12 }, { 4, 8 }, { 0, 4 } }, WHOLE_TOTAL },
	{ { { 0, 7 }, { 7, 12 }, { 8, 12 }, { 4, 8 }, { 0, 4 } }, WHOLE_TOTAL },
};

static size_t create_chunks(struct builder *inputs, const char *type, size_t case_index)
{
	size_t count = 0;
	for (; chunk_cases[case_index].ranges[count].end; count++)
		create_chunk(&inputs[count], type, chunk_cases[case_index].ranges[count]);
	return count;
}

static void free_profiles(struct builder *inputs, size_t count)
{
	while (count--)
		builder_free(&inputs[count]);
}

START_TEST(each_sample_of_a_split_profile_counts_once)
{
	struct builder inputs[MAX_INPUTS];
	size_t count = create_chunks(inputs, _i % 2 ? "inuse_space" : "written", (size_t)_i / 2);
	struct merge_result result;
	ck_assert_int_eq(merge_profiles(inputs, count, &result), 0);
	ck_assert_int_eq(result.total, chunk_cases[_i / 2].expected);
	ck_assert_int_eq(result.duration_nanos, SECOND);
	free_profiles(inputs, count);
}

static void create_counts(struct builder *builder, int64_t period, int64_t count)
{
	begin_profile(builder, "samples", "count");
	builder->metadata.period = period;
	add_sample(builder, "f", "", count);
	finish_profile(builder);
}

START_TEST(weighting_by_period_does_not_depend_on_order)
{
	static const int64_t periods[] = { 10, 10, 7, 3 };
	struct builder inputs[ARRAY_SIZE(periods)];
	for (size_t i = 0; i < ARRAY_SIZE(periods); i++)
		create_counts(&inputs[i], periods[(i + (size_t)_i) % ARRAY_SIZE(periods)], 2);
	struct merge_result result;
	ck_assert_int_eq(merge_profiles(inputs, ARRAY_SIZE(inputs), &result), 0);
	ck_assert_int_eq(result.total, 60);
	ck_assert_uint_eq(result.notes, MERGE_WEIGHTED_BY_PERIOD);
	free_profiles(inputs, ARRAY_SIZE(inputs));
}

START_TEST(counts_without_a_period_cannot_be_weighted)
{
	static const int64_t periods[] = { 0, 10, 7 };
	struct builder inputs[ARRAY_SIZE(periods)];
	for (size_t i = 0; i < ARRAY_SIZE(periods); i++)
		create_counts(&inputs[i], periods[(i + (size_t)_i) % ARRAY_SIZE(periods)], 2);
	ck_assert_int_eq(merge_profiles(inputs, ARRAY_SIZE(inputs), &(struct merge_result){}),
			 -EDOM);
	free_profiles(inputs, ARRAY_SIZE(inputs));
}

START_TEST(a_weighted_total_that_overflows_is_an_error)
{
	struct builder inputs[2];
	create_counts(&inputs[0], SECOND, INT64_MAX / 4);
	create_counts(&inputs[1], MILLISECOND, 1);
	ck_assert_int_eq(merge_profiles(inputs, 2, &(struct merge_result){}), -EOVERFLOW);
	free_profiles(inputs, 2);
}

START_TEST(a_merge_reports_every_failed_allocation)
{
	struct builder inputs[MAX_INPUTS];
	size_t count = create_chunks(inputs, "inuse_space", (size_t)_i);
	struct merge_result result;
	bool has_failed = true;
	for (long nth = 1; has_failed; nth++) {
		fail_allocation(nth);
		int err = merge_profiles(inputs, count, &result);
		has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_msg(err == (has_failed ? -ENOMEM : 0), "allocation %ld gave %d", nth,
			      err);
	}
	ck_assert_int_eq(result.total, chunk_cases[_i].expected);
	free_profiles(inputs, count);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_sample_of_a_split_profile_counts_once, 0,
			    2 * ARRAY_SIZE(chunk_cases));
	tcase_add_loop_test(tests, weighting_by_period_does_not_depend_on_order, 0, 4);
	tcase_add_loop_test(tests, counts_without_a_period_cannot_be_weighted, 0, 3);
	tcase_add_test(tests, a_weighted_total_that_overflows_is_an_error);
	tcase_add_loop_test(tests, a_merge_reports_every_failed_allocation, 0, 2);
}
