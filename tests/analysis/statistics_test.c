#include <math.h>

#include "analysis/statistics.h"
#include "support/suite.h"

static constexpr double ALPHA = 0.006;

START_TEST(the_t_distribution_matches_its_published_critical_values)
{
	static const struct {
		uint32_t degrees_of_freedom;
		double t, tail;
	} cases[] = { { 1, 6.314, 0.05 },  { 2, 6.965, 0.01 },	 { 3, 3.182, 0.025 },
		      { 8, 3.355, 0.005 }, { 9, 4.297, 0.001 },	 { 30, 1.697, 0.05 },
		      { 5, -2.015, 0.95 }, { 5000, 2.326, 0.01 } };
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		ck_assert_double_eq_tol(
			statistics_get_t_tail(cases[i].t, cases[i].degrees_of_freedom),
			cases[i].tail, cases[i].tail / 500);
}

static double draw_normal(uint64_t *state)
{
	double uniform = (get_random_below(state, 1u << 30) + 0.5) / (1u << 30);
	return sqrt(-2 * log(uniform)) *
	       cos(2 * M_PI * get_random_below(state, 1u << 30) / (1u << 30));
}

static struct side_statistics draw_side(uint64_t *state, uint32_t run_count, double samples,
					double noise)
{
	double sum = 0, squares = 0;
	for (uint32_t i = 0; i < run_count; i++) {
		double expected = samples * exp(noise * draw_normal(state));
		double value = round(expected + sqrt(expected) * draw_normal(state));
		sum += value;
		squares += value * value;
	}
	return (struct side_statistics){ run_count, sum / run_count,
					 MAX(squares - sum * sum / run_count, 0), 1 };
}

/* Returns the share of comparisons whose total is over 5% and significant. */
static double simulate(uint32_t run_count, double samples, double noise, double factor)
{
	constexpr int TRIAL_COUNT = 10000;
	uint64_t state = 1;
	int count = 0;
	for (int trial = 0; trial < TRIAL_COUNT; trial++) {
		struct side_statistics sides[SIDE_COUNT];
		sides[SIDE_BASE] = draw_side(&state, run_count, samples, noise);
		sides[SIDE_NEW] = draw_side(&state, run_count, factor * samples, noise);
		count += sides[SIDE_NEW].mean > 1.05 * sides[SIDE_BASE].mean &&
			 statistics_is_increase(sides, ALPHA);
	}
	return (double)count / TRIAL_COUNT;
}

START_TEST(unchanged_code_is_rarely_a_regression)
{
	uint32_t run_count = (uint32_t)_i;
	ck_assert_double_lt(simulate(run_count, 3000, 0.02, 1), 0.01);
	ck_assert_double_lt(simulate(run_count, 50, 0.02, 1), 0.01);
	ck_assert_double_lt(simulate(run_count, 3000, run_count > 1 ? 0.15 : ASSUMED_NOISE, 1),
			    0.01);
}

START_TEST(slowdowns_are_caught)
{
	ck_assert_double_gt(simulate(5, 3000, 0.02, 1.1), 0.95);
	for (uint32_t run_count = 1; run_count <= 3; run_count++) {
		ck_assert_double_eq(simulate(run_count, 3000, 0.02, 2), 1);
		ck_assert_double_gt(simulate(run_count, 3000, 0.08, 2), 0.9);
	}
}

START_TEST(identical_runs_still_have_a_sampling_error)
{
	struct side_statistics sides[] = { { 5, 10, 0, 1 }, { 5, 12, 0, 1 } };
	ck_assert(!statistics_is_increase(sides, ALPHA));
	sides[SIDE_BASE].sample_value = sides[SIDE_NEW].sample_value = 0.001;
	ck_assert(statistics_is_increase(sides, ALPHA));
}

START_TEST(the_runs_needed_are_the_fewest_that_decide)
{
	constexpr double VARIANCE = 100;
	struct side_statistics sides[] = { { 3, 100, 2 * VARIANCE, 0.01 },
					   { 3, 110, 2 * VARIANCE, 0.01 } };
	uint32_t needed = statistics_count_runs_needed(sides, ALPHA);
	for (uint32_t count = needed - 1; count <= needed; count++) {
		for (int side = SIDE_BASE; side < SIDE_COUNT; side++) {
			sides[side].run_count = count;
			sides[side].squared_deviations = VARIANCE * (count - 1);
		}
		ck_assert_int_eq(statistics_is_increase(sides, ALPHA), count == needed);
	}
	sides[SIDE_NEW].mean = 100.001;
	ck_assert_uint_eq(statistics_count_runs_needed(sides, ALPHA), MAX_RUNS_NEEDED);
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_t_distribution_matches_its_published_critical_values);
	tcase_add_loop_test(tests, unchanged_code_is_rarely_a_regression, 1, 6);
	tcase_add_test(tests, slowdowns_are_caught);
	tcase_add_test(tests, identical_runs_still_have_a_sampling_error);
	tcase_add_test(tests, the_runs_needed_are_the_fewest_that_decide);
}
