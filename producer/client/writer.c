#include "producer/client/writer.h"

#include <stdlib.h>

static constexpr uint32_t MIN_CACHE_ENTRIES = 256;

void writer_reset(struct stackpipe_writer *writer)
{
	parts_begin(&writer->parts);
	memset(&writer->added, 0, sizeof(writer->added));

	struct address_cache *cache = &writer->static_strings;
	if (cache->count)
		memset(cache->entries, 0, (cache->mask + 1) * sizeof(*cache->entries));
	cache->count = 0;
}

void writer_release(struct stackpipe_writer *writer)
{
	free(writer->static_strings.entries);
}

uint32_t stackpipe_add_string(struct stackpipe_writer *writer, const char *text, size_t size)
{
	if (!writer || !size)
		return 0;

	uint32_t prefix = (uint32_t)size;
	if (prefix != size)
		parts_set_error(&writer->parts, -EMSGSIZE);
	parts_append(&writer->parts, RAW_STRINGS, &prefix, sizeof(prefix));
	parts_append(&writer->parts, RAW_STRINGS, text, size);
	return ++writer->added.strings;
}

static struct address_entry *find_address(const struct address_cache *cache, const char *address)
{
	/* Fibonacci hashing: the high bits of the product mix all bits of the address. */
	uint32_t index = (uint32_t)((uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 40);
	while (cache->entries[index &= cache->mask].address &&
	       cache->entries[index].address != address)
		index++;
	return &cache->entries[index];
}

static bool grow_cache(struct address_cache *cache)
{
	uint32_t count = MAX(2 * (cache->mask + 1), MIN_CACHE_ENTRIES);
	struct address_cache grown = { calloc(count, sizeof(*grown.entries)), count - 1,
				       cache->count };
	if (!grown.entries)
		return false;
	for (uint32_t i = 0; cache->entries && i <= cache->mask; i++) {
		if (cache->entries[i].address)
			*find_address(&grown, cache->entries[i].address) = cache->entries[i];
	}
	free(cache->entries);
	*cache = grown;
	return true;
}

static __attribute__((noinline)) uint32_t add_new_address(struct stackpipe_writer *writer,
							  const char *text)
{
	struct address_cache *cache = &writer->static_strings;
	uint32_t id = stackpipe_add_string(writer, text, strlen(text));
	/* Without memory for the cache, the string is merely written again next time. */
	if (cache->count < cache->mask / 3 || grow_cache(cache)) {
		*find_address(cache, text) = (struct address_entry){ text, id };
		cache->count++;
	}
	return id;
}

uint32_t stackpipe_add_static_string(struct stackpipe_writer *writer, const char *text)
{
	if (!writer || !text)
		return 0;
	if (likely(writer->static_strings.count)) {
		const struct address_entry *entry = find_address(&writer->static_strings, text);
		if (likely(entry->address))
			return entry->id;
	}
	return add_new_address(writer, text);
}

ALWAYS_INLINE void add_rows(struct stackpipe_writer *writer, enum raw_table table, const void *rows,
			    size_t count, size_t row_size)
{
	if (!writer)
		return;
	/* One row has a constant size, which makes its copy a few instructions. */
	if (count == 1)
		parts_append(&writer->parts, table, rows, row_size);
	else if (count > UINT32_MAX)
		parts_set_error(&writer->parts, -EMSGSIZE);
	else
		parts_append(&writer->parts, table, rows, count * row_size);
}

#define ADD_ROWS(writer, table, rows, count) add_rows(writer, table, rows, count, sizeof(*(rows)))

uint32_t stackpipe_add_labels(struct stackpipe_writer *writer, const struct stackpipe_label *labels,
			      size_t count)
{
	if (!writer || !count)
		return 0;
	ADD_ROWS(writer, RAW_LABELS, labels, count);
	ADD_ROWS(writer, RAW_LABEL_SETS, &(uint32_t){ (uint32_t)count }, 1);
	return ++writer->added.label_sets;
}

void stackpipe_add_resource(struct stackpipe_writer *writer, const struct stackpipe_label *labels,
			    size_t count)
{
	ADD_ROWS(writer, RAW_RESOURCE, labels, count);
}

void stackpipe_add_comment(struct stackpipe_writer *writer, uint32_t string)
{
	ADD_ROWS(writer, RAW_COMMENTS, &string, 1);
}

uint32_t stackpipe_add_nodes(struct stackpipe_writer *writer, const struct stackpipe_node *nodes,
			     size_t count)
{
	if (!writer)
		return 0;
	uint32_t first = writer->added.nodes;
	writer->added.nodes += (uint32_t)count;
	ADD_ROWS(writer, RAW_NODES, nodes, count);
	return first;
}

void stackpipe_add_line_hits(struct stackpipe_writer *writer,
			     const struct stackpipe_line_hits *line_hits, size_t count)
{
	ADD_ROWS(writer, RAW_LINE_HITS, line_hits, count);
}

void stackpipe_add_script_maps(struct stackpipe_writer *writer,
			       const struct stackpipe_script_map *maps, size_t count)
{
	ADD_ROWS(writer, RAW_SCRIPT_MAPS, maps, count);
}

void stackpipe_add_contexts(struct stackpipe_writer *writer,
			    const struct stackpipe_context *contexts, size_t count)
{
	ADD_ROWS(writer, RAW_CONTEXTS, contexts, count);
}

void stackpipe_add_allocations(struct stackpipe_writer *writer,
			       const struct stackpipe_allocation *allocations, size_t count)
{
	ADD_ROWS(writer, RAW_ALLOCATIONS, allocations, count);
}

void stackpipe_add_sample_type(struct stackpipe_writer *writer, uint32_t type, uint32_t unit)
{
	if (!writer)
		return;
	struct stackpipe_value_type row = { type, unit };
	ADD_ROWS(writer, RAW_SAMPLE_TYPES, &row, 1);
	writer->added.sample_types++;
}

uint32_t stackpipe_add_mapping(struct stackpipe_writer *writer,
			       const struct stackpipe_mapping *mapping)
{
	ADD_ROWS(writer, RAW_MAPPINGS, mapping, 1);
	return writer ? ++writer->added.mappings : 0;
}

uint32_t stackpipe_add_location(struct stackpipe_writer *writer,
				const struct stackpipe_location *location,
				const struct stackpipe_source_line *lines)
{
	ADD_ROWS(writer, RAW_LOCATIONS, location, 1);
	ADD_ROWS(writer, RAW_LOCATIONS, lines, location->line_count);
	return writer ? ++writer->added.locations : 0;
}

void stackpipe_add_sample(struct stackpipe_writer *writer,
			  const struct stackpipe_stack_sample *sample, const uint32_t *locations,
			  const int64_t *values)
{
	if (!writer)
		return;
	ADD_ROWS(writer, RAW_SAMPLES, sample, 1);
	ADD_ROWS(writer, RAW_SAMPLES, values, writer->added.sample_types);
	ADD_ROWS(writer, RAW_SAMPLES, locations, sample->depth);
}

int stackpipe_commit(struct stackpipe_writer *writer, const struct stackpipe_info *info)
{
	if (!writer)
		return -ENOMEM;

	struct stackpipe_info copy;
	if (!info || copy_sized_struct(&copy, sizeof(copy), info)) {
		parts_set_error(&writer->parts, -EINVAL);
		return writer->finish(writer);
	}
	copy.size = sizeof(copy);
	if (writer->complete)
		writer->complete(writer, &copy);
	parts_reserve(&writer->parts, sizeof(copy));
	ADD_ROWS(writer, RAW_INFO, &copy, 1);
	return writer->finish(writer);
}

void stackpipe_abort(struct stackpipe_writer *writer)
{
	if (!writer)
		return;
	/* Replaces any earlier error, so that the abort is not counted as a drop. */
	writer->parts.code = 0;
	parts_set_error(&writer->parts, -ECANCELED);
	writer->finish(writer);
}
