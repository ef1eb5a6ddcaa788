/* The data of a merge, which the modules of this directory share. merge.h is the interface. */
#pragma once

#include "normalizer/builder.h"
#include "normalizer/merge/chunks.h"
#include "normalizer/merge/snapshots.h"
#include "profile/merge_notes.h"

/* A zeroed merge is empty. */
struct merge {
	struct builder builder;
	uint64_t profile_count;
	uint32_t notes; /* enum merge_note */
	/* Merging consecutive ranges of the inputs first might give a different result. */
	bool depends_on_order;

	struct row_set sample_keys; /* struct stackpipe_sample; row 0 is the zero sample */
	i64_vector sums; /* for each row, a value for each of the first profile's types */
	struct row_set profile_ids;
	struct snapshots snapshots;
	uint64_t unidentified_snapshot_count;
	chunk_vector chunks;

	uint32_t common_types; /* a bit for each of the first profile's types that all have */
	struct blob_set dropped_types;
	struct blob_set skipped_types; /* of the profiles given to merge_skip() */
	bool has_unknown_period;       /* some count of samples came without its period */

	struct row_set mapping_keys;
	u32_vector mapping_ids; /* in `builder`, for each of `mapping_keys` */

	int64_t iterations;
	bool lacks_iterations; /* some profile has no count */
	struct blob_set comments;
	VECTOR(struct stackpipe_label) resource; /* the attributes that all profiles have */
	struct row_set script_keys;
	i64_vector script_weights;

	u32_vector id_maps[TABLE_COUNT]; /* the storage of merge_input's `ids` */
	struct buffer process_key;	 /* scratch */
};

/* One profile while it is being added. */
struct merge_input {
	struct merge *merge;
	struct builder *builder;
	const struct stackpipe_profile *profile;
	uint32_t *ids[TABLE_COUNT];		      /* the merged id for each of its ids */
	uint32_t columns[STACKPIPE_MAX_SAMPLE_TYPES]; /* its column for each merged type */
	int64_t scales[STACKPIPE_MAX_SAMPLE_TYPES]; /* from that column's unit to the merged one */
};

static inline uint32_t merge_intern_string(struct merge_input *input, uint32_t id)
{
	uint32_t *merged_id = &input->ids[TABLE_STRINGS][id];
	if (!*merged_id && id)
		*merged_id =
			blob_intern(&input->builder->strings, profile_get_text(input->profile, id));
	return *merged_id;
}

static inline struct stackpipe_label merge_translate_label(struct merge_input *input,
							   struct stackpipe_label label)
{
	label.key = merge_intern_string(input, label.key);
	label.text = merge_intern_string(input, label.text);
	label.unit = merge_intern_string(input, label.unit);
	return label;
}
