/* The input of a report: one merged profile, as a call tree with the values of one sample type. */
#pragma once

#include "base/error.h"
#include "profile/call_tree.h"
#include "profile/units.h"
#include "supervisor/options.h"

/* A conversion of values to `unit`: nanoseconds, bytes, count, or one that has no known size. */
struct conversion_factor {
	double factor; /* 0 if there is no such conversion */
	const char *unit;
};

struct run {
	const char *name; /* the argument that it was read from */
	bool is_stored;	  /* every input has the name of a file in a daemon's store */

	struct call_tree tree;
	int64_t *values;	      /* each node's self value */
	int64_t total, magnitude;     /* the sums of the values and of their absolute values */
	string_vector mapped_scripts; /* those that a source map was applied to */
	/* Set if the selection matched no sample, which a comparison tolerates in some runs. */
	struct error selection_error;

	const char *type, *unit;
	bool is_snapshot;
	struct conversion_factor plain;	    /* to the base unit of its own dimension */
	struct conversion_factor weighted;  /* for a count of samples, to the period's base unit */
	double sample_value;		    /* the estimated value of one sample, in `unit` */
	int64_t duration_nanos, iterations; /* 0 if unknown */
};

/*
 * Fills a zeroed `run` with the sample type named `type`, or with the default one for nullptr. The
 * run must be freed even after an error.
 */
[[nodiscard]] int run_initialize(struct run *run, const struct stackpipe_profile *profile,
				 const char *type, enum granularity granularity,
				 struct error *error);

/* The part of run_initialize() that sets the type, the unit and the sums, and needs no tree. */
void run_describe_type(struct run *run, const struct stackpipe_profile *profile, uint32_t column);

void run_free(struct run *run);

struct function_totals {
	int64_t self, total; /* a recursive call counts once in `total` */
};

/* Returns totals that the run owns, by function, with the whole run's at 0; or nullptr. */
struct function_totals *run_sum_by_function(struct run *run);

/* The same for nodes that are grouped by `key_of_node`. Nodes with the key 0 are left out. */
struct function_totals *run_sum_by_key(struct run *run, const uint32_t *key_of_node,
				       uint32_t key_count);
