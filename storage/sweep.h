/* Measures one tenant's directory in the store, and removes its expired and oldest files. */
#pragma once

#include "base/util.h"

struct disk_usage {
	uint64_t bytes, files, services;
	int64_t oldest_time; /* of its oldest file, or 0 */
};

/* An amount above `max` is reduced to `target`. */
struct sweep_quota {
	uint64_t max, target;
};

/* Times are on the store clock. */
struct sweep_limits {
	struct sweep_quota bytes, files;
	int64_t expired_before;
	int64_t protected_from; /* a newer file may belong to a profile that is not released */
	int64_t counted_before; /* the caller counts a newer file when it is stored */
};

struct sweep {
	const char *directory;
	bool is_read_only; /* only measures, and ignores `limits` */
	struct sweep_limits limits;
	int64_t (*get_time)(void);
	bool (*is_store_extension)(const void *context, const char *extension);
	const void *context;
};

struct sweep_result {
	struct disk_usage remaining;
	uint64_t expired_count, evicted_count, removed_bytes;
};

/* Touches only files that this user owns and that have the store's names. Removes nothing if it
 * fails. */
[[nodiscard]] int sweep_run(const struct sweep *sweep, struct sweep_result *result);

/* The space that a file of `size` bytes takes. */
static inline uint64_t round_up_to_blocks(uint64_t size)
{
	return roundup(size, 4 * KIB);
}
