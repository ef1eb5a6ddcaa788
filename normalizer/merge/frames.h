/* The functions, mappings, frames and stacks of a merge. */
#pragma once

#include "normalizer/merge/state.h"

/* What a mapping has in common with the same segment of the same binary in another process. */
struct mapping_key {
	uint64_t offset, size, flags;
	uint32_t file, build_id; /* `file` is 0 if there is a build id */
};

/* Interns the input's tables from functions to stacks, and fills their id maps. */
void merge_add_frames(struct merge_input *input);
