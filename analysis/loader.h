/*
 * Reads a command's inputs through a batch pipeline, which applies the selection. Like batch_run(),
 * each function logs errors and the summary, and returns an exit status.
 */
#pragma once

#include "analysis/run.h"
#include "analysis/statistics.h"

typedef int profile_report_fn(struct buffer *out, const struct stackpipe_profile *profile,
			      const struct options *options, struct error *error);
typedef int run_report_fn(struct buffer *out, struct run *run, const struct options *options,
			  struct error *error);

/* Each merges all inputs, and prints what `write_report` appends to `out`. */
[[nodiscard]] int report_on_profile(const struct options *options, profile_report_fn *write_report);
[[nodiscard]] int report_on_run(const struct options *options, run_report_fn *write_report);

/*
 * Fills the zeroed `runs`, which has an element for each argument, all with the sample type of the
 * first. An argument whose profiles are all outside the selection gives no run.
 */
[[nodiscard]] int load_sides(const struct options *options, struct run *runs,
			     uint32_t run_counts[static SIDE_COUNT]);
