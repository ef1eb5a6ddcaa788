/* The values of a merge: sums for events, and the latest of each process for snapshots. */
#pragma once

#include "normalizer/merge/members.h"
#include "normalizer/merge/state.h"

/* Adds the samples, the duration and the iteration count of one member of the input. */
[[nodiscard]] int merge_add_member(struct merge_input *input, const struct member *member,
				   struct error *error);

/* Adds the selected chunks and the latest snapshots to the sums. */
[[nodiscard]] int merge_add_pending_values(struct merge *merge, struct error *error);
