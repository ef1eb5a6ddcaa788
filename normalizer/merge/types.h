/* The sample types and the period of a merge: those that all profiles have, in the finest unit. */
#pragma once

#include "normalizer/merge/state.h"

/* Takes the types of the first profile. */
void merge_initialize_types(struct merge_input *input);

/*
 * Sets the input's `columns` and `scales` for samples taken at `period`, and drops the merged types
 * that it lacks. Returns -EDOM if none remains.
 */
[[nodiscard]] int merge_match_types(struct merge_input *input, int64_t period, struct error *error);
