/* Finds which functions of several runs are the same function. docs/semantics.md has the rules. */
#pragma once

#include "analysis/report.h"
#include "analysis/run.h"

struct matching {
	/* By id, as the last run that has it names it. Id 0 stands for the whole run. */
	VECTOR(struct function_location) functions;
	uint32_t **ids; /* for each run, the id of each function of its tree */
	struct arena arena;
};

/*
 * Fills a zeroed `matching`, which points into `runs`. The first `base_count` runs are the base.
 * Returns 0 or -ENOMEM, and must be followed by matching_free() in both cases.
 */
[[nodiscard]] int matching_build(struct matching *matching, const struct run *runs,
				 uint32_t run_count, uint32_t base_count);
void matching_free(struct matching *matching);
