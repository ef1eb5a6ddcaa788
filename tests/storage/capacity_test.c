/* Who filled the volume, and whose files are evicted. The reserve and the headroom are both 500. */
#include "storage/capacity.h"

#include "support/suite.h"

static constexpr uint64_t TOTAL = 10000;

static struct capacity capacity;

static uint64_t observe(uint64_t store_used, uint64_t others_used)
{
	struct space space = { TOTAL, TOTAL - store_used - others_used, 500, store_used };
	return capacity_observe(&capacity, &space);
}

START_TEST(the_store_evicts_when_its_own_growth_fills_the_volume)
{
	for (uint64_t used = 0; used <= 3000; used += 100)
		ck_assert_uint_eq(observe(used, 6000), 0);
	ck_assert_uint_eq(observe(3100, 6000), 3000);
	ck_assert_uint_eq(observe(2700, 6000), 0);
	ck_assert_uint_eq(observe(3000, 6100), 2900);
	ck_assert_uint_eq(observe(3900, 6100), 2900); /* a burst overshot the reserve */
}
END_TEST

START_TEST(nothing_is_evicted_when_another_program_fills_the_volume)
{
	static const uint64_t store_sizes[] = { 0, 100, 1000, 5000, 8000, 8900 };
	uint64_t used = store_sizes[_i];
	ck_assert_uint_eq(observe(0, 0), 0);
	ck_assert_uint_eq(observe(used, 0), 0);
	ck_assert_uint_eq(observe(used, TOTAL - used), 0);
}
END_TEST

START_TEST(nothing_is_evicted_when_another_program_grows_slowly)
{
	for (uint64_t others = 0, used = 1000; used + others <= TOTAL; others += 10, used++)
		ck_assert_uint_eq(observe(used, others), 0);
}
END_TEST

START_TEST(a_start_on_a_full_volume_evicts_only_if_the_store_filled_it)
{
	ck_assert_uint_eq(observe(9510, 0), 9000);
	capacity = (struct capacity){};
	ck_assert_uint_eq(observe(3000, 6510), 0);
	capacity = (struct capacity){};
	ck_assert_uint_eq(observe(8000, 2000), 0);
	ck_assert_uint_eq(observe(8000, 0), 0);
	ck_assert_uint_eq(observe(9100, 0), 9000);
}
END_TEST

START_TEST(files_removed_by_hand_are_not_taken_for_another_program)
{
	ck_assert_uint_eq(observe(0, 0), 0);
	/* 1,000 were removed, and are still counted. */
	ck_assert_uint_eq(capacity_observe(&capacity, &(struct space){ TOTAL, 2000, 500, 9000 }),
			  0);
	capacity_correct(&capacity, 1000);
	ck_assert_uint_eq(observe(9100, 0), 9000);
}
END_TEST

START_TEST(only_tenants_above_an_equal_share_are_evicted)
{
	uint64_t state = 1;
	for (int round = 0; round < 2000; round++) {
		uint64_t usages[8], total = 0, remaining = 0;
		size_t count = 1 + (size_t)round % ARRAY_SIZE(usages);
		for (size_t i = 0; i < count; i++)
			total += usages[i] =
				100 + get_random_below(&state, 1u << get_random_below(&state, 20));
		uint64_t limit = total - 1 - get_random_below(&state, (uint32_t)total / 2);
		struct eviction_plan plan = capacity_plan_eviction(limit, usages, count);
		for (size_t i = 0; i < count; i++)
			remaining += usages[i] > plan.share ? plan.level : usages[i];
		ck_assert_uint_ge(plan.share, limit / count);
		ck_assert_uint_le(remaining, limit);
		ck_assert_uint_ge(remaining + count, limit - limit / 10);
	}
}
END_TEST

START_TEST(a_spool_exceeds_its_share_only_while_half_the_volume_is_free)
{
	ck_assert(space_allows_spooling(&(struct space){ TOTAL, 6000, 500, 4000 }, 4000, 4));
	ck_assert(!space_allows_spooling(&(struct space){ TOTAL, 5000, 500, 5000 }, 4000, 4));
	ck_assert(space_allows_spooling(&(struct space){ TOTAL, 5000, 500, 5000 }, 1000, 4));
	ck_assert(space_allows_spooling(&(struct space){ TOTAL, 1000, 500, 9000 }, 9000, 1));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_store_evicts_when_its_own_growth_fills_the_volume);
	tcase_add_loop_test(tests, nothing_is_evicted_when_another_program_fills_the_volume, 0, 6);
	tcase_add_test(tests, nothing_is_evicted_when_another_program_grows_slowly);
	tcase_add_test(tests, a_start_on_a_full_volume_evicts_only_if_the_store_filled_it);
	tcase_add_test(tests, files_removed_by_hand_are_not_taken_for_another_program);
	tcase_add_test(tests, only_tenants_above_an_equal_share_are_evicted);
	tcase_add_test(tests, a_spool_exceeds_its_share_only_while_half_the_volume_is_free);
}
