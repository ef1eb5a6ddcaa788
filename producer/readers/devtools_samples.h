/* The samples of one thread. They determine its hit counts, and their times its wall time. */
#pragma once

#include "producer/readers/devtools_tree.h"

struct devtools_samples {
	u32_vector keys;  /* of the sampled nodes */
	i64_vector times; /* nanoseconds */
	bool are_times_deltas;
	int64_t start_nanos, end_nanos;
	uint32_t labels;

	/* If set, samples up to `covered_until` are duplicates of another profiler's. */
	bool has_covered_range;
	int64_t covered_until; /* devtools_samples_write() extends it to its last sample */
	uint32_t duplicate_count;
};

void devtools_samples_free(struct devtools_samples *samples, struct reader *reader);

/* Adds each sample to the hits of its node in the linked `tree`, and writes its context. */
[[nodiscard]] int devtools_samples_write(struct devtools_samples *samples,
					 const struct devtools_tree *tree);

/* Returns the label set that identifies a thread in a trace. */
uint32_t write_thread_labels(struct reader *reader, int64_t pid, int64_t tid);
