/*
 * Turns perf's frames into locations. perf does not print the same binary and file for every frame
 * of a function, so they are reconciled at the end.
 */
#pragma once

#include "producer/readers/perf_syntax.h"
#include "producer/readers/stack_table.h"

struct perf_locations {
	struct stack_table *table;
	/* By a function's name: a location whose binary the function is known to be in, or 0. */
	u32_vector binary_sources;
	/* The names of the latest frames without a binary, which all have `inlined_address`. */
	u32_vector inlined_names;
	uint64_t inlined_address;
	bool has_source_lines;
	struct buffer name; /* scratch */
};

void perf_locations_free(struct perf_locations *locations);

/* Call in the order of the file. A frame that was seen before may be skipped. */
uint32_t perf_locations_add_frame(struct perf_locations *locations, const struct perf_frame *frame);

/* Returns the location that is `location` with a source line. */
uint32_t perf_locations_add_source_line(struct perf_locations *locations, uint32_t location,
					text_t file, uint32_t line);

/* Gives each function one binary and one file. No location can be added afterwards. */
void perf_locations_finish(struct perf_locations *locations);
