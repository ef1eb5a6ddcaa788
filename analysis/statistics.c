#include "analysis/statistics.h"

#include <math.h>

/*
 * With two or three runs, the critical value of t is so large that even a two-fold change could
 * pass. This many standard errors are always enough, if they are at least the assumed ones.
 */
static constexpr double MAX_CRITICAL_VALUE = 4.5;
/* Above this, t is as good as normal. */
static constexpr uint32_t MAX_DEGREES_OF_FREEDOM = 1000;

static double get_normal_tail(double z)
{
	return erfc(z / M_SQRT2) / 2;
}

/* The distribution function is a finite series in cos(angle) for integer degrees of freedom. */
double statistics_get_t_tail(double t, uint32_t degrees_of_freedom)
{
	if (degrees_of_freedom > MAX_DEGREES_OF_FREEDOM)
		return get_normal_tail(t);
	double angle = atan(t / sqrt(degrees_of_freedom)), cosine = cos(angle);
	uint32_t is_odd = degrees_of_freedom % 2;
	double sum = 0, term = is_odd ? cosine : 1;
	for (uint32_t power = is_odd; power + 2 <= degrees_of_freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	double central = is_odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum;
	return (1 - central) / 2;
}

double statistics_get_deviation(const struct side_statistics *side)
{
	return side->run_count > 1 ? sqrt(side->squared_deviations / (side->run_count - 1)) : NAN;
}

/* The size of the values if nothing changed, which sets the expected noise. */
static double get_level(const struct side_statistics *sides)
{
	return (fabs(sides[SIDE_BASE].mean) + fabs(sides[SIDE_NEW].mean)) / 2;
}

static uint32_t count_degrees_of_freedom(const struct side_statistics *sides)
{
	return sides[SIDE_BASE].run_count + sides[SIDE_NEW].run_count - 2;
}

static double get_pooled_variance(const struct side_statistics *sides)
{
	return (sides[SIDE_BASE].squared_deviations + sides[SIDE_NEW].squared_deviations) /
	       count_degrees_of_freedom(sides);
}

bool statistics_is_increase(const struct side_statistics sides[static SIDE_COUNT], double alpha)
{
	double difference = sides[SIDE_NEW].mean - sides[SIDE_BASE].mean, level = get_level(sides);
	double inverse_counts = 0, sampling_variance = 0;
	for (const struct side_statistics *side = sides; side < sides + SIDE_COUNT; side++) {
		inverse_counts += 1.0 / side->run_count;
		/* The number of samples has a Poisson distribution. */
		sampling_variance += level * side->sample_value / side->run_count;
	}
	if (difference <= 0 || get_normal_tail(difference / sqrt(sampling_variance)) >= alpha)
		return false;

	double assumed_error =
		sqrt(pow(ASSUMED_NOISE * level, 2) * inverse_counts + sampling_variance);
	uint32_t degrees_of_freedom = count_degrees_of_freedom(sides);
	if (!degrees_of_freedom)
		return get_normal_tail(difference / assumed_error) < alpha;
	double observed_error = sqrt(get_pooled_variance(sides) * inverse_counts);
	return statistics_get_t_tail(difference / observed_error, degrees_of_freedom) < alpha ||
	       difference > MAX_CRITICAL_VALUE * MAX(observed_error, assumed_error);
}

uint32_t statistics_count_runs_needed(const struct side_statistics sides[static SIDE_COUNT],
				      double alpha)
{
	double variance = count_degrees_of_freedom(sides)
				  ? get_pooled_variance(sides)
				  : pow(ASSUMED_NOISE * get_level(sides), 2);
	uint32_t low = MIN(sides[SIDE_BASE].run_count, sides[SIDE_NEW].run_count) + 1;
	for (uint32_t high = MAX_RUNS_NEEDED; low < high;) {
		uint32_t count = low + (high - low) / 2;
		struct side_statistics projected[] = { sides[SIDE_BASE], sides[SIDE_NEW] };
		for (int side = SIDE_BASE; side < SIDE_COUNT; side++) {
			projected[side].run_count = count;
			projected[side].squared_deviations = variance * (count - 1);
		}
		if (statistics_is_increase(projected, alpha))
			high = count;
		else
			low = count + 1;
	}
	return low;
}
