/* The rules for a heap profile: its sample types, and a sample for each allocation entry. */
#include "normalizer/v8/tree.h"

static constexpr int64_t DEFAULT_INTERVAL_BYTES = 524288;

static const struct stackpipe_allocation *get_allocation(const struct tree *tree, uint32_t item)
{
	return &tree->normalizer->tables.allocations.items[item];
}

/* Which values a kind of profile has. */
struct heap_values {
	bool inuse_objects, inuse_space, allocated;
};

static struct heap_values get_heap_values(const struct tree *tree)
{
	static const struct heap_values by_kind[] = {
		[STACKPIPE_HEAP] = { .inuse_objects = true, .inuse_space = true },
		[STACKPIPE_HEAP_STATS] = { true, true, true },
		[STACKPIPE_HEAP_SPACE] = { .inuse_space = true },
		[STACKPIPE_ALLOC] = { .allocated = true },
	};
	return by_kind[tree->normalizer->info.kind];
}

static int64_t get_item_bytes(const struct tree *tree, uint32_t item)
{
	const struct stackpipe_allocation *entry = get_allocation(tree, item);
	return get_heap_values(tree).inuse_space ? entry->inuse_bytes : entry->alloc_bytes;
}

static void add_type(struct builder *builder, const char *type, const char *unit)
{
	struct stackpipe_metadata *metadata = &builder->metadata;
	metadata->period_type =
		builder_intern_value_type(builder, text_from_string(type), text_from_string(unit));
	metadata->sample_types[metadata->sample_type_count++] = metadata->period_type;
}

void heap_begin(struct tree *tree)
{
	const struct stackpipe_info *info = &tree->normalizer->info;
	struct builder *builder = &tree->normalizer->builder;
	struct stackpipe_metadata *metadata = &builder->metadata;

	struct heap_values present = get_heap_values(tree);
	if (present.inuse_objects)
		add_type(builder, "inuse_objects", "count");
	if (present.allocated)
		add_type(builder, "alloc_objects", "count");
	metadata->default_sample_type = metadata->sample_type_count;
	if (present.inuse_space)
		add_type(builder, "inuse_space", "bytes");
	if (present.allocated)
		add_type(builder, "alloc_space", "bytes");
	metadata->period = info->interval ? info->interval : DEFAULT_INTERVAL_BYTES;

	metadata->weight = 0;
	for (uint32_t item = 0; item < tree->item_count; item++)
		metadata->weight =
			checked_add(builder, metadata->weight, get_item_bytes(tree, item));
}

int64_t heap_get_node_bytes(const struct tree *tree, uint32_t node)
{
	int64_t bytes = 0;
	FOR_EACH_ITEM(item, tree, node)
		bytes = checked_add(&tree->normalizer->builder, bytes, get_item_bytes(tree, item));
	return bytes;
}

void heap_add_samples(struct tree *tree, uint32_t node, uint32_t stack)
{
	struct heap_values present = get_heap_values(tree);
	struct stackpipe_sample sample = { stack, get_node_labels(tree, node), 0 };
	FOR_EACH_ITEM(item, tree, node) {
		const struct stackpipe_allocation *entry = get_allocation(tree, item);
		int64_t values[4] = {}, *value = values;
		if (present.inuse_objects)
			*value++ = entry->inuse_objects;
		if (present.allocated)
			*value++ = entry->alloc_objects;
		if (present.inuse_space)
			*value++ = entry->inuse_bytes;
		*value = entry->alloc_bytes;
		builder_add_sample(&tree->normalizer->builder, sample, values);
	}
}
