/* The threads of a perf recording, whose names and ids become labels. */
#pragma once

#include "producer/readers/stack_table.h"

struct perf_thread {
	int64_t name;	  /* a string id, or 0; this wide so that the row has no padding */
	int64_t pid, tid; /* -1 if unknown */
};

/* Set `table`, and zero the rest. */
struct perf_threads {
	struct stack_table *table;
	struct row_set keys; /* struct perf_thread */
	u32_vector labels;   /* the writer's label set for each key */

	/* The last result, since consecutive samples are mostly of one thread. */
	struct perf_thread last_thread;
	uint32_t last_series, last_root;
};

/* Returns the empty stack for the samples of `thread` in `series`. */
uint32_t perf_threads_get_root(struct perf_threads *threads, struct perf_thread thread,
			       uint32_t series);
void perf_threads_free(struct perf_threads *threads);
