/* The changes between two sets of runs, and the verdict on them. */
#pragma once

#include "analysis/basis.h"
#include "analysis/matching.h"
#include "analysis/statistics.h"

/* In order of severity. */
enum verdict {
	VERDICT_PASS,
	VERDICT_INCONCLUSIVE,
	VERDICT_REGRESSION,
};

/* The change of a function's self value or, for function 0, of the total. */
struct change {
	uint32_t function;
	struct side_statistics sides[SIDE_COUNT];
	double percent; /* of the base total */
	enum verdict verdict;
	uint32_t runs_needed; /* a side, with VERDICT_INCONCLUSIVE */
};

struct comparison {
	/* The caller sets these, and zeroes the rest. The base runs come first. */
	const struct run *runs;
	uint32_t run_counts[SIDE_COUNT];
	enum basis basis;
	double threshold; /* in percent of the base total */

	struct run_scale *scales; /* for each run */
	const char *unit;	  /* of the values before they are divided */
	struct matching matching;
	struct change *changes; /* the total, then the functions from the largest change down */
	uint32_t change_count;
	const struct change *worst; /* the change that decides the verdict */
	struct arena arena;
};

/* Must be followed by comparison_free(), even after an error. */
[[nodiscard]] int comparison_compute(struct comparison *comparison, struct error *error);
void comparison_free(struct comparison *comparison);

static inline uint32_t comparison_get_run_count(const struct comparison *comparison)
{
	return comparison->run_counts[SIDE_BASE] + comparison->run_counts[SIDE_NEW];
}

static inline enum side comparison_get_side(const struct comparison *comparison, uint32_t run)
{
	return run < comparison->run_counts[SIDE_BASE] ? SIDE_BASE : SIDE_NEW;
}
