/* Applies a selection to each profile, before a merge discards its time and its resource. */
#pragma once

#include "normalizer/selection/filter.h"
#include "normalizer/selection/label_inventory.h"
#include "normalizer/selection/view.h"

/* The furthest that any input has come since the last successful selector_finish(). */
enum selection_progress {
	SELECTION_NO_INPUT,
	SELECTION_OUTSIDE_INTERVAL,
	SELECTION_FAILED_FILTERS,
	SELECTION_FAILED_PATTERNS,
	SELECTION_MATCHED,
};

/* A zeroed selector keeps everything. */
struct selector {
	struct selection selection;
	VECTOR(struct filter) filters;
	struct frame_filter frame_filter;
	struct profile_view view;
	VECTOR(uint8_t) list_results; /* by label list of the current profile */

	enum selection_progress progress;
	struct excluded_times excluded_times;
	struct label_inventory inventory;
};

/* Returns -EINVAL for an invalid filter or pattern. Free the selector even after an error. */
[[nodiscard]] int selector_init(struct selector *selector, const struct selection *selection,
				struct error *error);
void selector_free(struct selector *selector);

/*
 * Sets `*result` to `profile` itself, to a view of it that is valid until the next call, or to
 * nullptr if the whole profile is left out. `is_time_selected` skips the check of the interval.
 */
[[nodiscard]] int selector_apply(struct selector *selector, const struct stackpipe_profile *profile,
				 bool is_time_selected, const struct stackpipe_profile **result,
				 struct error *error);

/* Ends a group of profiles. If none matched, returns -ENODATA and lists what was present. */
[[nodiscard]] int selector_finish(struct selector *selector, struct error *error);
