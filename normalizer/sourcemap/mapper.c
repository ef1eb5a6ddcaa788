#include "normalizer/sourcemap/mapper.h"

#include "base/url.h"

bool mapper_begin(struct mapper *mapper, const char *const *specs, size_t count)
{
	buffer_clear(&mapper->location);
	return blob_set_reset(&mapper->names) && vector_reset_zeroed(&mapper->scripts, 1) &&
	       roots_expand(&mapper->roots, specs, count, &mapper->origin) &&
	       cache_begin(&mapper->cache, mapper->origin.tenant);
}

void mapper_free(struct mapper *mapper)
{
	roots_free(&mapper->roots);
	cache_free(&mapper->cache);
	blob_set_free(&mapper->names);
	vector_free(&mapper->scripts);
	buffer_free(&mapper->location);
}

static struct mapped_script resolve_script(struct mapper *mapper, text_t name)
{
	char path[PATH_MAX];
	mapper->location.size = 0;
	append_script_location(&mapper->location, name);
	text_t location = buffer_get_text(&mapper->location);
	const struct root *root = roots_locate(&mapper->roots, location, path);
	if (!root)
		return (struct mapped_script){ STACKPIPE_OUTSIDE_ROOTS };

	struct script *script = cache_get(&mapper->cache, &mapper->roots, location, path);
	if (!script || script->verdict != STACKPIPE_MAPPED)
		return (struct mapped_script){ script ? script->verdict : STACKPIPE_INVALID };
	int64_t started = mapper->origin.started_nanos;
	/* A script named by its real path was not loaded through the root's symlinks. */
	int64_t swapped = text_equal(location, text_from_string(path)) ? 0 : root->swapped_nanos;
	if (started && !root->is_versioned &&
	    (swapped > started || script_get_change_time(script) > started))
		return (struct mapped_script){ STACKPIPE_STALE };
	return (struct mapped_script){ STACKPIPE_MAPPED, &script->map };
}

uint32_t mapper_add_script(struct mapper *mapper, text_t name)
{
	uint32_t id = vector_has_failed(&mapper->scripts) ? 0 : blob_intern(&mapper->names, name);
	if (id < vector_get_count(&mapper->scripts))
		return id;
	struct mapped_script script = resolve_script(mapper, name);
	return vector_push(&mapper->scripts, script) ? id : 0;
}

static struct mapped_script resolve_archived_script(struct mapper *mapper, text_t name,
						    int archive_fd,
						    const struct stackpipe_script_map *range)
{
	if (!archive_fd)
		return (struct mapped_script){ STACKPIPE_MISSING };
	mapper->location.size = 0;
	append_script_location(&mapper->location, name);
	struct script *script = cache_get_from_archive(
		&mapper->cache, buffer_get_text(&mapper->location), archive_fd, range);
	return script && script->verdict == STACKPIPE_MAPPED
		       ? (struct mapped_script){ STACKPIPE_MAPPED, &script->map }
		       : (struct mapped_script){ STACKPIPE_INVALID };
}

uint32_t mapper_add_archived_script(struct mapper *mapper, text_t name, int archive_fd,
				    const struct stackpipe_script_map *range)
{
	/* One name may have several maps, so the key is the name, a NUL and the hash. */
	struct buffer *key = &mapper->location;
	key->size = 0;
	buffer_append_text(key, name);
	buffer_append(key, "", 1);
	buffer_append(key, &range->hash, sizeof(range->hash));
	uint32_t id =
		mapper_has_failed(mapper) ? 0 : blob_intern(&mapper->names, buffer_get_text(key));
	if (id < vector_get_count(&mapper->scripts))
		return id;
	struct mapped_script script = resolve_archived_script(mapper, name, archive_fd, range);
	return vector_push(&mapper->scripts, script) ? id : 0;
}

text_t mapper_get_script_name(const struct mapper *mapper, uint32_t id)
{
	text_t key = blob_set_get(&mapper->names, id);
	return text_cut(&key, '\0');
}
