/*
 * Chunks of exported profiles. Their values wait until a merge finishes, because a later input may
 * be the whole profile, or the same samples split in another way.
 */
#pragma once

#include "normalizer/merge/snapshots.h"
#include "profile/chunk_id.h"

struct chunk {
	struct chunk_range range;
	struct snapshot_key key;
	uint32_t snapshot_types;	    /* a bit for each merged type that is a snapshot */
	int64_t duration_nanos, iterations; /* of the whole profile */
	pending_value_vector values;
	bool is_selected;
};

typedef VECTOR(struct chunk) chunk_vector;

/*
 * Sorts `chunks` by family and sets `is_selected`. No chunk is selected if its whole profile is in
 * `profile_ids`. Otherwise the disjoint chunks that cover the most samples are. Returns 0 or
 * -ENOMEM.
 */
[[nodiscard]] int chunks_select(chunk_vector *chunks, const struct row_set *profile_ids);

void chunks_free(chunk_vector *chunks);
