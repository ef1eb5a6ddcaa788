/* The description of a batch: its inputs, their grouping, and where each group's profile goes. */
#pragma once

#include "supervisor/batch/inputs.h"
#include "supervisor/batch/summary.h"

/* Inputs that are merged into one profile. */
struct batch_group {
	uint32_t end;	    /* its inputs run from the previous group's end to this index */
	const char **paths; /* one for each output */
};

/* `profile` is mapped from `memfd`, and both are valid during the call. Returns 0 or an error. */
typedef int batch_profile_fn(void *user, uint32_t group, const struct stackpipe_profile *profile,
			     int memfd, struct error *error);

struct batch_plan {
	const struct options *options;
	const struct outputs *outputs;
	const struct inputs *inputs;
	const struct batch_group *groups;
	uint32_t group_count;
	/* A group that fails does not stop the others, and missing directories are created. */
	bool has_independent_groups;
	/*
	 * If set, receives for each group the error of a selection that matched nothing, which then
	 * does not fail the batch. A group whose profiles are all left out gives no profile.
	 */
	struct error *selection_errors;

	batch_profile_fn *on_profile; /* if set, receives the profiles in place of `outputs` */
	void *user;
	struct exports *exports;	/* whose spools are among the outputs; may be nullptr */
	struct summary *worker_summary; /* in a merge worker, receives the summary */
};

typedef int batch_run_fn(const struct batch_plan *plan);
