/*
 * Some of a profile's samples, as a profile that shares the original's strings, labels and
 * mappings. Its other tables may have duplicate rows, so it is only valid as the input of a merge.
 */
#pragma once

#include "normalizer/builder.h"
#include "normalizer/selection/frame_filter.h"

typedef VECTOR(struct stackpipe_link) link_vector;

/* A zeroed view is ready for view_begin(). */
struct profile_view {
	struct stackpipe_profile profile;
	const struct stackpipe_profile *source;

	sample_vector samples;
	i64_vector values;
	link_vector stacks, label_lists;
	VECTOR(struct stackpipe_frame) frames;
	VECTOR(struct stackpipe_line) lines;
	VECTOR(struct stackpipe_function) functions;
	u32_vector id_maps[TABLE_COUNT]; /* scratch: the view's id for each of the source's */
};

void view_begin(struct profile_view *view, const struct stackpipe_profile *source);
void view_free(struct profile_view *view);

/* `sample` has the ids of the source. `values` may be nullptr, for zeros. */
void view_add_sample(struct profile_view *view, struct stackpipe_sample sample,
		     const int64_t *values);

/* Each of the following returns 0 or -ENOMEM. The first must be called before the others. */
[[nodiscard]] int view_end_samples(struct profile_view *view);

/* Removes the frames that no sample uses, and those that `filter` hides. */
[[nodiscard]] int view_prune_frames(struct profile_view *view, const struct frame_filter *filter);

/* Adds the resource attributes named by `attributes` to each sample that lacks their keys. */
[[nodiscard]] int view_copy_attributes(struct profile_view *view,
				       enum copied_attributes attributes);
