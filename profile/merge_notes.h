/* What a merge did to its inputs' totals, which the summary must report. */
#pragma once

#include "base/buffer.h"

enum merge_note {
	MERGE_WEIGHTED_BY_PERIOD = 1 << 0,
	MERGE_SUMMED_SNAPSHOTS = 1 << 1, /* that have no process identity */
	MERGE_REPLACED_SNAPSHOTS = 1 << 2,
	MERGE_DROPPED_CHUNKS = 1 << 3,
	MERGE_DROPPED_ITERATIONS = 1 << 4,
};

/* Appends "; " and a description for each of the bits of `notes`. */
void merge_notes_append(struct buffer *out, uint32_t notes);
