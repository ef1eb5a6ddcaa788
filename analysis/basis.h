/* Puts runs on one scale: a common unit, and the quantity that each run is divided by. */
#pragma once

#include "analysis/run.h"

struct run_scale {
	double factor; /* to the common unit */
	double divisor;
};

/* Returns the name that `--per` has for `basis`. */
const char *basis_get_name(enum basis basis);

/* Sets `*basis` to the default for `runs`. Returns -EINVAL if only some have an iteration count. */
[[nodiscard]] int basis_choose_default(const struct run *runs, uint32_t run_count,
				       enum basis *basis, struct error *error);

/* Returns a run of a Go benchmark without an iteration count, whose total is fixed; or nullptr. */
const struct run *basis_find_timed_benchmark(const struct run *runs, uint32_t run_count);

/* Fills `scales`, one for each run, and sets `*unit` to the common unit. */
[[nodiscard]] int basis_scale_runs(const struct run *runs, uint32_t run_count, enum basis basis,
				   struct run_scale *scales, const char **unit,
				   struct error *error);
