/*
 * Gives each request of a series its own millisecond, for a receiver that keeps only one profile
 * for each series and millisecond. It remembers at least the last 65,536 reservations.
 */
#pragma once

#include "base/intern.h"

struct series_time_table {
	struct blob_set keys;
	VECTOR(uint64_t) owners; /* by key id */
};

/* A zeroed one is empty. */
struct series_times {
	struct series_time_table current, previous;
};

/*
 * Advances `*millis` to the first time in `series` that is free or that `owner` holds already, and
 * reserves it. `series` and `owner` are hashes. Returns 0 or -ENOMEM.
 */
[[nodiscard]] int series_times_reserve(struct series_times *times, uint64_t series, uint64_t owner,
				       int64_t *millis);

void series_times_free(struct series_times *times);
