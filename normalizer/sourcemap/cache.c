#include "normalizer/sourcemap/cache.h"

#include <search.h>
#include <stdlib.h>

#include "base/limits.h"

struct partition {
	LIST_ENTRY(partition) cache_link;
	TAILQ_HEAD(script_queue, cached_script) lru_queue;
	void *tree;
	size_t size;
	char tenant[];
};

static int compare_keys(const void *left, const void *right)
{
	const struct cached_script *a = left, *b = right;
	if (a->hash != b->hash)
		return a->hash < b->hash ? -1 : 1;
	if (a->key.size != b->key.size)
		return a->key.size < b->key.size ? -1 : 1;
	return memcmp(a->key.data, b->key.data, a->key.size);
}

static void set_entry_size(struct map_cache *cache, struct partition *partition,
			   struct cached_script *entry, size_t size)
{
	partition->size += size - entry->size;
	cache->size += size - entry->size;
	entry->size = size;
}

static void update_entry_size(struct map_cache *cache, struct cached_script *entry)
{
	size_t paths = (1 + entry->script.file_count) * entry->key.size;
	set_entry_size(cache, cache->partition, entry,
		       sizeof(*entry) + paths + source_map_get_size(&entry->script.map));
}

static void evict_to_size(struct map_cache *cache, struct partition *partition, size_t size)
{
	for (struct cached_script *entry = TAILQ_FIRST(&partition->lru_queue), *next;
	     entry && partition->size > size; entry = next) {
		next = TAILQ_NEXT(entry, lru_link);
		TAILQ_REMOVE(&partition->lru_queue, entry, lru_link);
		tdelete(entry, &partition->tree, compare_keys);
		set_entry_size(cache, partition, entry, 0);
		script_free(&entry->script);
		free(entry);
	}
}

static void evict_over_limit(struct map_cache *cache)
{
	/* The maps that the last profile used have grown by their lookup results. */
	for (struct cached_script *entry = TAILQ_LAST(&cache->partition->lru_queue, script_queue);
	     entry && entry->last_used_profile == cache->profile;
	     entry = TAILQ_PREV(entry, script_queue, lru_link))
		update_entry_size(cache, entry);
	evict_to_size(cache, cache->partition, MAX_TENANT_MAP_CACHE);

	while (cache->size > MAX_MAP_CACHE) {
		struct partition *partition, *largest = cache->partition;
		LIST_FOREACH(partition, &cache->partitions, cache_link)
			largest = partition->size > largest->size ? partition : largest;
		evict_to_size(cache, largest, largest->size - 1);
	}
}

bool cache_begin(struct map_cache *cache, text_t tenant)
{
	if (cache->partition)
		evict_over_limit(cache);
	cache->profile++;
	cache->size_in_use = 0;
	LIST_FOREACH(cache->partition, &cache->partitions, cache_link) {
		if (text_equal(text_from_string(cache->partition->tenant), tenant))
			return true;
	}

	struct partition *partition = cache->partition =
		calloc(1, sizeof(*partition) + tenant.size + 1);
	if (!partition)
		return false;
	if (tenant.size)
		memcpy(partition->tenant, tenant.data, tenant.size);
	TAILQ_INIT(&partition->lru_queue);
	LIST_INSERT_HEAD(&cache->partitions, partition, cache_link);
	return true;
}

/*
 * The key has both `name`, against which sources resolve, and `path`, from which files are read. It
 * includes the roots' hash, because the roots decide which maps may be read. A map in an
 * archive has an empty `path`, and the hash of its content.
 */
static struct cached_script *find_or_add_entry(struct partition *partition, uint64_t hash,
					       text_t name, const char *path)
{
	size_t size = strlen(path) + 1 + name.size;
	struct cached_script *entry = calloc(1, sizeof(*entry) + size);
	if (!entry)
		return nullptr;
	entry->key = (text_t){ (char *)(entry + 1), size };
	entry->hash = hash;
	entry->script.needs_reload = true;
	memcpy(stpcpy((char *)(entry + 1), path) + 1, name.data, name.size);

	struct cached_script **tree_node = tsearch(entry, &partition->tree, compare_keys);
	if (tree_node && *tree_node == entry)
		return entry;
	free(entry);
	if (tree_node)
		TAILQ_REMOVE(&partition->lru_queue, *tree_node, lru_link);
	return tree_node ? *tree_node : nullptr;
}

/* Makes the entry the most recently used. Returns nullptr if the cache or memory is full. */
static struct cached_script *acquire_entry(struct map_cache *cache, uint64_t hash, text_t name,
					   const char *path)
{
	struct cached_script *entry =
		cache->size_in_use < MAX_MAP_CACHE
			? find_or_add_entry(cache->partition, hash, name, path)
			: nullptr;
	if (entry)
		TAILQ_INSERT_TAIL(&cache->partition->lru_queue, entry, lru_link);
	return entry;
}

static struct script *mark_in_use(struct map_cache *cache, struct cached_script *entry)
{
	entry->last_used_profile = cache->profile;
	update_entry_size(cache, entry);
	cache->size_in_use += entry->size;
	return &entry->script;
}

struct script *cache_get_from_archive(struct map_cache *cache, text_t name, int archive_fd,
				      const struct stackpipe_script_map *range)
{
	struct cached_script *entry = acquire_entry(cache, range->hash, name, "");
	if (!entry)
		return nullptr;
	if (entry->last_used_profile == cache->profile)
		return &entry->script;
	if (entry->script.needs_reload) {
		script_free(&entry->script);
		script_load_from_archive(&entry->script, name, archive_fd, range);
	}
	return mark_in_use(cache, entry);
}

struct script *cache_get(struct map_cache *cache, const struct roots *roots, text_t name,
			 const char *path)
{
	struct cached_script *entry = acquire_entry(cache, roots->hash, name, path);
	if (!entry)
		return nullptr;
	if (entry->last_used_profile == cache->profile)
		return &entry->script;

	int64_t now = clock_get_nanos(CLOCK_REALTIME);
	if (!script_is_current(&entry->script)) {
		/*
		 * Whatever their timestamps, these files replaced the old ones after those were
		 * last seen.
		 */
		if (!entry->script.needs_reload)
			entry->replaced_nanos = entry->seen_nanos;
		script_free(&entry->script);
		script_load(&entry->script, roots, name);
		entry->script.changed_nanos =
			MAX(entry->script.changed_nanos, entry->replaced_nanos);
	}
	entry->seen_nanos = now;
	return mark_in_use(cache, entry);
}

void cache_free(struct map_cache *cache)
{
	for (struct partition *partition = LIST_FIRST(&cache->partitions), *next; partition;
	     partition = next) {
		next = LIST_NEXT(partition, cache_link);
		evict_to_size(cache, partition, 0);
		free(partition);
	}
	*cache = (struct map_cache){};
}
