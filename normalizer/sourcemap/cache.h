/* An LRU cache of the scripts that a normalizer has loaded, partitioned by tenant. */
#pragma once

#include <sys/queue.h>

#include "normalizer/sourcemap/script.h"

struct cached_script {
	TAILQ_ENTRY(cached_script) lru_link;
	struct script script;
	size_t size;
	uint64_t last_used_profile; /* the profile */
	int64_t seen_nanos, replaced_nanos;
	uint64_t hash; /* of the roots, or of a map in an archive */
	text_t key;
};

struct map_cache {
	LIST_HEAD(, partition) partitions;
	struct partition *partition; /* of this profile's tenant */
	size_t size, size_in_use;
	uint64_t profile;
};

/*
 * Starts a profile and evicts entries over the limits. Returns false when out of memory. A zeroed
 * cache is empty.
 */
bool cache_begin(struct map_cache *cache, text_t tenant);

/* Valid until the next cache_begin(). Returns nullptr if the cache or memory is full. */
struct script *cache_get(struct map_cache *cache, const struct roots *roots, text_t name,
			 const char *path);

/* The same for a map in a producer's archive. */
struct script *cache_get_from_archive(struct map_cache *cache, text_t name, int archive_fd,
				      const struct stackpipe_script_map *range);

void cache_free(struct map_cache *cache);
