#include "base/arena.h"
#include "base/vector.h"
#include "support/suite.h"

START_TEST(a_vector_keeps_its_elements_in_order)
{
	i64_vector values = {};
	VECTOR_FOR_EACH(value, &values)
		ck_abort_msg("an empty vector has an element");
	for (int64_t i = 0; i < 1000; i++)
		ck_assert(vector_push(&values, -i));

	int64_t expected = 0;
	VECTOR_FOR_EACH(value, &values)
		ck_assert_int_eq(*value, expected--);
	ck_assert_int_eq(expected, -1000);
	ck_assert_int_eq(vector_pop(&values), -999);
	ck_assert_uint_eq(vector_get_count(&values), 999);
	vector_truncate(&values, 2);
	ck_assert_int_eq(vector_pop(&values), -1);
	ck_assert(is_all_zero(vector_reset_zeroed(&values, 10), 10 * sizeof(int64_t)));
	ck_assert_uint_eq(vector_get_count(&values), 10);
	vector_free(&values);
	ck_assert(vector_is_empty(&values));
}
END_TEST

START_TEST(a_failed_push_is_recorded_until_the_next_clear)
{
	u32_vector values = {};
	fail_allocation(1);
	ck_assert(!vector_push(&values, 1));
	ck_assert(vector_push(&values, 2) && vector_has_failed(&values));
	ck_assert_uint_eq(vector_get_count(&values), 1);
	vector_clear(&values);
	ck_assert(!vector_has_failed(&values));
	vector_free(&values);
}
END_TEST

START_TEST(a_size_that_overflows_is_refused)
{
	const size_t count = SIZE_MAX / sizeof(int64_t) + 2;
	i64_vector values = {};
	struct arena arena = {};
	ck_assert(!vector_reset_zeroed(&values, count) && vector_has_failed(&values));
	ck_assert(!ARENA_NEW(&arena, int64_t, count) && arena.failed);
}
END_TEST

START_TEST(arena_allocations_are_zeroed_aligned_and_disjoint)
{
	struct arena arena = {};
	for (size_t size = 0; size < 64 * KIB; size = size * 2 + 1) {
		char *bytes = ARENA_NEW(&arena, char, size);
		ck_assert(bytes && (uintptr_t)bytes % 8 == 0 && is_all_zero(bytes, size));
		memset(bytes, 1, size);
	}
	arena_free(&arena);
}
END_TEST

START_TEST(formatted_text_survives_growth_at_every_size)
{
	for (int width = 1; width < 200; width++) {
		struct buffer buffer = {};
		ck_assert(buffer_printf(&buffer, "%*d", width, 7));
		ck_assert_uint_eq(strlen(buffer_get_string(&buffer)), (size_t)width);
		buffer_free(&buffer);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_vector_keeps_its_elements_in_order);
	tcase_add_test(tests, a_failed_push_is_recorded_until_the_next_clear);
	tcase_add_test(tests, a_size_that_overflows_is_refused);
	tcase_add_test(tests, arena_allocations_are_zeroed_aligned_and_disjoint);
	tcase_add_test(tests, formatted_text_survives_growth_at_every_size);
}
