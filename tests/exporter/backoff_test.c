#include "exporter/backoff.h"

#include "support/suite.h"

static constexpr int64_t NOW = 1000 * SECOND;

START_TEST(the_delay_doubles_up_to_its_maximum)
{
	static const int64_t expected_millis[] = { 250,	 500,	1000,  2000, 4000,
						   8000, 16000, 30000, 30000 };
	struct backoff longest = {}, shortest = {};
	for (size_t i = 0; i < ARRAY_SIZE(expected_millis); i++) {
		backoff_increase(&longest, NOW, 1);
		backoff_increase(&shortest, NOW, 0);
		ck_assert_int_eq(longest.retry_at - NOW, expected_millis[i] * MILLISECOND);
		ck_assert_int_eq(shortest.retry_at - NOW, expected_millis[i] * MILLISECOND / 2);
	}
}
END_TEST

START_TEST(retry_after_only_lengthens_the_wait_and_is_capped)
{
	struct backoff backoff = {};
	backoff_increase(&backoff, NOW, 1);
	backoff_apply_retry_after(&backoff, NOW, MILLISECOND);
	ck_assert_int_eq(backoff.retry_at, NOW + BACKOFF_MIN_DELAY);
	backoff_apply_retry_after(&backoff, NOW, 86'400 * SECOND);
	ck_assert_int_eq(backoff.retry_at, NOW + 300 * SECOND);
	backoff_increase(&backoff, NOW, 1);
	ck_assert_int_eq(backoff.retry_at, NOW + 300 * SECOND);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_delay_doubles_up_to_its_maximum);
	tcase_add_test(tests, retry_after_only_lengthens_the_wait_and_is_capped);
}
