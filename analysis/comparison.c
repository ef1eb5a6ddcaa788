#include "analysis/comparison.h"

#include <math.h>
#include <stdlib.h>

/*
 * Significance levels, which add up to less than 1%. The total gets the larger part because it is
 * the noisiest value, and the only one that shows a slowdown that is spread evenly.
 */
static constexpr double TOTAL_ALPHA = 0.006;
static constexpr double FUNCTIONS_ALPHA = 0.002;

/* Welford's update. `run_count` counts only the runs that have the function. */
static void add_value(struct side_statistics *side, double value)
{
	double deviation = value - side->mean;
	side->mean += deviation / ++side->run_count;
	side->squared_deviations += deviation * (value - side->mean);
}

/* Adds a value of 0 for each of the side's `run_count` runs that lack the function. */
static void add_missing_runs(struct side_statistics *side, uint32_t run_count)
{
	double present_share = (double)side->run_count / run_count;
	side->squared_deviations +=
		side->mean * side->mean * present_share * (run_count - side->run_count);
	side->mean *= present_share;
	side->run_count = run_count;
}

static double get_scale(const struct comparison *comparison, uint32_t run)
{
	return comparison->scales[run].factor / comparison->scales[run].divisor;
}

static int add_run(struct comparison *comparison, uint32_t index)
{
	const struct run *run = &comparison->runs[index];
	uint32_t function_count = call_tree_get_function_count(&run->tree);
	int64_t *values = calloc(function_count, sizeof(*values));
	if (!values)
		return -ENOMEM;
	for (uint32_t node = 0; node < call_tree_get_node_count(&run->tree); node++) {
		values[0] += run->values[node];
		if (node)
			values[call_tree_get_node(&run->tree, node).item] += run->values[node];
	}
	enum side side = comparison_get_side(comparison, index);
	for (uint32_t function = 0; function < function_count; function++)
		add_value(
			&comparison->changes[comparison->matching.ids[index][function]].sides[side],
			(double)values[function] * get_scale(comparison, index));
	free(values);
	return 0;
}

/* The means of one side's runs, in the common scale. */
struct side_summary {
	double magnitude, sample_value;
};

static void summarize_sides(const struct comparison *comparison, struct side_summary *summaries)
{
	for (uint32_t i = 0; i < comparison_get_run_count(comparison); i++) {
		enum side side = comparison_get_side(comparison, i);
		double scale = get_scale(comparison, i), count = comparison->run_counts[side];
		summaries[side].magnitude += (double)comparison->runs[i].magnitude * scale / count;
		summaries[side].sample_value += comparison->runs[i].sample_value * scale / count;
	}
}

static bool is_zero(const struct side_statistics *side)
{
	return side->mean == 0 && side->squared_deviations == 0;
}

/* Completes the statistics, and removes the functions that have no self value. */
static void complete_changes(struct comparison *comparison, const struct side_summary *summaries)
{
	for (uint32_t id = 0; id < vector_get_count(&comparison->matching.functions); id++) {
		struct change change = comparison->changes[id];
		for (int side = SIDE_BASE; side < SIDE_COUNT; side++) {
			add_missing_runs(&change.sides[side], comparison->run_counts[side]);
			change.sides[side].sample_value = summaries[side].sample_value;
		}
		change.function = id;
		double percent = 100 *
				 (change.sides[SIDE_NEW].mean - change.sides[SIDE_BASE].mean) /
				 summaries[SIDE_BASE].magnitude;
		/* Rounding errors must not carry a change of exactly the threshold over it. */
		change.percent = round(percent * 1e9) / 1e9 + 0.0;
		if (!id || !is_zero(&change.sides[SIDE_BASE]) || !is_zero(&change.sides[SIDE_NEW]))
			comparison->changes[comparison->change_count++] = change;
	}
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	if (fabs(a->percent) != fabs(b->percent))
		return fabs(a->percent) > fabs(b->percent) ? -1 : 1;
	return a->function < b->function ? -1 : 1;
}

/* Smaller functions cannot cross the threshold, so they need no Bonferroni correction. */
static uint32_t count_large_functions(const struct comparison *comparison, double base_total)
{
	uint32_t count = 0;
	for (uint32_t i = 1; i < comparison->change_count; i++) {
		const struct side_statistics *sides = comparison->changes[i].sides;
		double size = MAX(fabs(sides[SIDE_BASE].mean), fabs(sides[SIDE_NEW].mean));
		count += 100 * size > comparison->threshold * base_total;
	}
	return count;
}

static void decide_verdicts(struct comparison *comparison, double base_total)
{
	double function_alpha =
		FUNCTIONS_ALPHA / MAX(count_large_functions(comparison, base_total), 1);
	const struct change *worst = comparison->changes;
	for (uint32_t i = 0; i < comparison->change_count; i++) {
		struct change *change = &comparison->changes[i];
		double alpha = i ? function_alpha : TOTAL_ALPHA;
		if (change->percent <= comparison->threshold)
			continue;
		if (statistics_is_increase(change->sides, alpha)) {
			change->verdict = VERDICT_REGRESSION;
		} else {
			change->verdict = VERDICT_INCONCLUSIVE;
			change->runs_needed = statistics_count_runs_needed(change->sides, alpha);
		}
		if (change->verdict > worst->verdict ||
		    (change->verdict == worst->verdict && change->percent > worst->percent))
			worst = change;
	}
	comparison->worst = worst;
}

static int check_side(const struct comparison *comparison, enum side side, struct error *error)
{
	const struct run *runs =
		comparison->runs + (side == SIDE_NEW ? comparison->run_counts[SIDE_BASE] : 0);
	for (uint32_t i = 0; i < comparison->run_counts[side]; i++) {
		if (runs[i].magnitude)
			return 0;
	}
	if (runs->selection_error.code)
		return error_set(error, ENODATA, "%s: %s", runs->name,
				 runs->selection_error.message);
	return error_set(error, ENODATA,
			 "the %s side has no samples of %s, so there is nothing to compare",
			 side == SIDE_BASE ? "base" : "new", runs->type);
}

static int collect_values(struct comparison *comparison)
{
	uint32_t run_count = comparison_get_run_count(comparison);
	int err = matching_build(&comparison->matching, comparison->runs, run_count,
				 comparison->run_counts[SIDE_BASE]);
	if (err)
		return err;
	comparison->changes = ARENA_NEW(&comparison->arena, struct change,
					vector_get_count(&comparison->matching.functions));
	err = comparison->changes ? 0 : -ENOMEM;
	for (uint32_t run = 0; !err && run < run_count; run++)
		err = add_run(comparison, run);
	return err;
}

int comparison_compute(struct comparison *comparison, struct error *error)
{
	uint32_t run_count = comparison_get_run_count(comparison);
	comparison->scales = ARENA_NEW(&comparison->arena, struct run_scale, run_count);
	if (!comparison->scales)
		return error_set_no_memory(error);
	if (check_side(comparison, SIDE_BASE, error) || check_side(comparison, SIDE_NEW, error) ||
	    basis_scale_runs(comparison->runs, run_count, comparison->basis, comparison->scales,
			     &comparison->unit, error))
		return error_get_code(error);
	if (collect_values(comparison))
		return error_set_no_memory(error);

	struct side_summary summaries[SIDE_COUNT] = {};
	summarize_sides(comparison, summaries);
	complete_changes(comparison, summaries);
	qsort(comparison->changes + 1, comparison->change_count - 1, sizeof(struct change),
	      compare_changes);
	decide_verdicts(comparison, summaries[SIDE_BASE].magnitude);
	return 0;
}

void comparison_free(struct comparison *comparison)
{
	matching_free(&comparison->matching);
	arena_free(&comparison->arena);
}
