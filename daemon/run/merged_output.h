/* The output files of one of `run`'s merges. Its callbacks run in the event loop, and log errors.
 */
#pragma once

#include "supervisor/batch/summary.h"

enum merge_state {
	MERGE_COLLECTING,
	MERGE_WRITING,
	MERGE_WRITTEN,
	MERGE_FAILED,
};

struct merged_output {
	/* Set by the owner. */
	uint32_t index;	   /* of the normalizer's merge */
	const char *infix; /* such as ".heap", which makes app.heap.pb.gz of app.pb.gz */

	enum merge_state state;
	struct summary summary;
	struct output_set files;
	const char *paths[MAX_OUTPUTS];
	struct arena arena;
};

/* Call merged_output_close() even after a failure. */
[[nodiscard]] int merged_output_open(struct merged_output *merge, const struct options *options,
				     const struct outputs *outputs, struct exports *exports,
				     struct error *error);
void merged_output_close(struct merged_output *merge);

bool merged_output_has_profiles(const struct merged_output *merge);

/* Asks the normalizer to finish the merge, unless it is empty. */
void merged_output_start(struct merged_output *merge, struct pipeline *pipeline);

/* Call with the normalizer's report on that request. */
void merged_output_submit(struct merged_output *merge, struct pipeline *pipeline,
			  const struct job_report *report);

void merged_output_add_report(struct merged_output *merge, const struct pipeline *pipeline,
			      uint32_t output, const struct output_report *report);
