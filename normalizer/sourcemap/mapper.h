/* Source mapping for one profile at a time: each script's verdict and weight. */
#pragma once

#include "normalizer/sourcemap/cache.h"

struct mapped_script {
	enum stackpipe_verdict verdict;
	struct source_map *map; /* nullptr unless it is to be applied */
	int64_t weight;
	/* A one-entry cache for the caller, since consecutive positions mostly share a source. */
	uint32_t last_source, last_file;
};

/* A zeroed mapper is ready. */
struct mapper {
	struct origin origin; /* set by the caller */
	struct roots roots;
	struct map_cache cache;
	struct blob_set names;
	VECTOR(struct mapped_script) scripts; /* for each of `names` */
	struct buffer location;
};

/* Returns false when out of memory. */
bool mapper_begin(struct mapper *mapper, const char *const *specs, size_t count);
void mapper_free(struct mapper *mapper);

/* The id of a script, which is 0 for one with no name. */
uint32_t mapper_add_script(struct mapper *mapper, text_t name);

/* The same for a script whose map is in a producer's archive. An `archive_fd` of 0 means none. */
uint32_t mapper_add_archived_script(struct mapper *mapper, text_t name, int archive_fd,
				    const struct stackpipe_script_map *range);

text_t mapper_get_script_name(const struct mapper *mapper, uint32_t id);

static inline struct mapped_script *mapper_get_script(const struct mapper *mapper, uint32_t id)
{
	return &mapper->scripts.items[id];
}

static inline bool mapper_has_failed(const struct mapper *mapper)
{
	return blob_set_has_failed(&mapper->names) || vector_has_failed(&mapper->scripts) ||
	       mapper->location.failed;
}
