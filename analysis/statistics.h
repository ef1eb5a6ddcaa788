/* Whether noise explains the difference between two sets of runs. docs/rigs.md has the method. */
#pragma once

#include "base/util.h"

enum side {
	SIDE_BASE,
	SIDE_NEW,
	SIDE_COUNT,
};

/* The standard deviation between runs, relative to the mean, if too few runs show it. */
static constexpr double ASSUMED_NOISE = 0.1;
static constexpr uint32_t MAX_RUNS_NEEDED = 10000;

struct side_statistics {
	uint32_t run_count;
	double mean;
	double squared_deviations; /* from the mean, summed over the runs */
	double sample_value;	   /* what one sample adds to a run's value */
};

/* Returns the probability that Student's t exceeds `t`. */
double statistics_get_t_tail(double t, uint32_t degrees_of_freedom);

/* Returns the sample standard deviation, or NAN for one run. */
double statistics_get_deviation(const struct side_statistics *side);

/* Returns whether the new mean is above the base mean, at the one-sided level `alpha`. */
bool statistics_is_increase(const struct side_statistics sides[static SIDE_COUNT], double alpha);

/*
 * Returns the number of runs a side at which the same means and the same noise would be an
 * increase, up to MAX_RUNS_NEEDED. It is more than the smaller side has.
 */
uint32_t statistics_count_runs_needed(const struct side_statistics sides[static SIDE_COUNT],
				      double alpha);
