#include "analysis/basis.h"

static double get_one(const struct run *, double)
{
	return 1;
}

static double get_seconds(const struct run *run, double)
{
	return (double)run->duration_nanos / (double)SECOND;
}

static double get_iterations(const struct run *run, double)
{
	return (double)run->iterations;
}

static double get_percent_of_total(const struct run *run, double factor)
{
	return (double)run->magnitude * factor / 100;
}

static const struct {
	const char *name;
	const char *requirement; /* what a run lacks if its divisor is 0 */
	double (*get_divisor)(const struct run *run, double factor);
} bases[] = {
	[BASIS_RUN] = { "run", "", get_one },
	[BASIS_SECOND] = { "second", "duration", get_seconds },
	[BASIS_ITERATION] = { "iteration", "iteration count (see convert --iterations)",
			      get_iterations },
	[BASIS_TOTAL] = { "total", "samples", get_percent_of_total },
};

const char *basis_get_name(enum basis basis)
{
	return bases[basis].name;
}

int basis_choose_default(const struct run *runs, uint32_t run_count, enum basis *basis,
			 struct error *error)
{
	bool is_continuous = true;
	for (const struct run *run = runs; run < runs + run_count; run++) {
		if (!run->iterations != !runs->iterations)
			return error_set(
				error, EINVAL,
				"%s has an iteration count and %s has none: give every run one with convert --iterations, or choose with --per",
				(run->iterations ? run : runs)->name,
				(run->iterations ? runs : run)->name);
		is_continuous &= run->is_stored && run->duration_nanos && !run->is_snapshot;
	}
	if (runs->iterations)
		*basis = BASIS_ITERATION;
	else
		*basis = is_continuous ? BASIS_SECOND : BASIS_RUN;
	return 0;
}

const struct run *basis_find_timed_benchmark(const struct run *runs, uint32_t run_count)
{
	for (const struct run *run = runs; run < runs + run_count; run++) {
		for (uint32_t i = 1;
		     !run->iterations && i < call_tree_get_function_count(&run->tree); i++) {
			if (text_starts_with(call_tree_get_name(&run->tree, i),
					     TEXT("testing.(*B).")))
				return run;
		}
	}
	return nullptr;
}

/* Counts of samples are comparable as they are only if no two known periods differ. */
static bool needs_weighting(const struct run *runs, uint32_t run_count)
{
	const struct run *known = nullptr;
	for (const struct run *run = runs; run < runs + run_count; run++) {
		if (strcmp(run->plain.unit, runs->plain.unit) != 0)
			return true;
		if (run->weighted.factor == 0)
			continue;
		if (known && (run->weighted.factor != known->weighted.factor ||
			      strcmp(run->weighted.unit, known->weighted.unit) != 0))
			return true;
		known = run;
	}
	return false;
}

int basis_scale_runs(const struct run *runs, uint32_t run_count, enum basis basis,
		     struct run_scale *scales, const char **unit, struct error *error)
{
	bool is_weighted = needs_weighting(runs, run_count);
	for (uint32_t i = 0; i < run_count; i++) {
		const struct run *run = &runs[i];
		struct conversion_factor conversion =
			is_weighted && run->weighted.factor != 0 ? run->weighted : run->plain;
		if (!i)
			*unit = conversion.unit;
		if (strcmp(conversion.unit, *unit) != 0)
			return error_set(error, EDOM, "%s of %s is in %s, and that of %s is in %s",
					 runs->type, runs->name, *unit, run->name, conversion.unit);
		scales[i] = (struct run_scale){ conversion.factor,
						bases[basis].get_divisor(run, conversion.factor) };
		if (scales[i].divisor <= 0)
			return error_set(error, ENODATA, "%s has no %s, which --per %s needs",
					 run->name, bases[basis].requirement, bases[basis].name);
	}
	return 0;
}
