/*
 * The id of a chunk, which is a range of the samples of a profile that was split for export. From
 * the id alone, a merge can tell which profile a chunk belongs to and which chunks overlap.
 *
 *	bytes 0-2	a fixed tag
 *	bytes 3-9	the first sample and the end of the range, 28 bits each
 *	bytes 10-15	the family: the same bytes of the whole profile's id
 */
#pragma once

#include "profile/tables.h"

struct chunk_range {
	uint32_t first, end;
};

/* Writes the id of `count` samples from index `first`. A zero `profile_id` gives a zero id. */
void chunk_id_create(uint8_t id[static STACKPIPE_ID_SIZE],
		     const uint8_t profile_id[static STACKPIPE_ID_SIZE], uint32_t first,
		     uint32_t count);

/* Returns whether `id` is a chunk's, and if so sets `range`. */
bool chunk_id_parse(const uint8_t id[static STACKPIPE_ID_SIZE], struct chunk_range *range);

/* Returns the value that the ids of a profile and of all its chunks share. */
uint64_t profile_id_get_family(const uint8_t id[static STACKPIPE_ID_SIZE]);
