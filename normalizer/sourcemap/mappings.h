/*
 * The `mappings` of a source map. They stay encoded, at a quarter of the size, beside a decoded
 * checkpoint for every few segments. A search decodes forward from the nearest one.
 */
#pragma once

#include "base/text.h"
#include "base/vector.h"

/* Positions count from 0. `source` and `name` carry over to segments that omit them. */
struct segment {
	uint32_t line, column;
	uint32_t source, source_line, source_column, name;
	uint32_t field_count; /* 1: it has no source; 5: it has a name */
	uint32_t next;	      /* the offset in the text of what follows it */
};

/* A whole map, or one section of an index map. */
struct section {
	uint32_t line, column;
	uint32_t first_source, source_count, first_name, name_count;
	uint32_t start; /* of its text, which ends with a NUL */
};

typedef VECTOR(struct section) section_vector;

struct mappings {
	struct buffer text;
	VECTOR(struct segment) checkpoints;
	bool is_complete; /* every segment is a checkpoint */
};

/* Checks every segment and makes the checkpoints. Returns 0, -EINVAL, -E2BIG or -ENOMEM. */
int mappings_index(struct mappings *mappings, const section_vector *sections);

/* The last segment at or before `column` on `line`, or for column 0 the line's first. */
bool mappings_find(const struct mappings *mappings, uint32_t line, uint32_t column,
		   struct segment *found);
