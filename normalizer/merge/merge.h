/* Sums normalized profiles. Memory grows with the distinct samples, not with the profile count. */
#pragma once

#include "normalizer/merge/state.h"

/*
 * Returns 0, or 1 if the profile's id has already been added and the profile is left out. -EDOM
 * means that no sample type is common to all profiles. After an error, only merge_free() is valid.
 */
[[nodiscard]] int merge_add(struct merge *merge, const struct stackpipe_profile *profile,
			    struct error *error);

/* Records the sample types of a profile that is left out, for merge_format_skipped_types(). */
[[nodiscard]] int merge_skip(struct merge *merge, const struct stackpipe_profile *profile,
			     struct error *error);

/* Treats the concatenated `ids` as added. Requires an earlier merge_add(). */
[[nodiscard]] int merge_add_ids(struct merge *merge, text_t ids, struct error *error);

/*
 * Completes `merge->builder`. Call it once, after at least one merge_add(). A result that will be
 * merged again needs `keeps_zeros`, because samples whose values are zero determine the order too.
 */
[[nodiscard]] int merge_finish(struct merge *merge, bool keeps_zeros, struct error *error);

/* These write sample types, separated by commas: those that some profile lacked, or skipped ones.
 */
void merge_format_dropped_types(const struct merge *merge, char *list, size_t size);
void merge_format_skipped_types(const struct merge *merge, char *list, size_t size);

void merge_free(struct merge *merge);
