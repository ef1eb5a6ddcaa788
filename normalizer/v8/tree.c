/* Checks and links a V8 tree, and walks it: depth first, from each node's last child. */
#include "normalizer/v8/tree.h"

#include "base/limits.h"

static constexpr uint32_t PREFETCH_DISTANCE = 128u;

static int link_nodes(struct tree *tree, bool is_time)
{
	struct stackpipe_normalizer *normalizer = tree->normalizer;
	struct node_links *links = tree->links;
	uint32_t strings = get_raw_string_count(normalizer);
	int64_t hits = 0;

	for (uint32_t id = 0; id < tree->node_count; id++) {
		const struct stackpipe_node *node = &tree->nodes[id];
		if (unlikely(node->name >= strings || node->script >= strings))
			return INVALID(normalizer, "node %u names a string that was never added",
				       id);
		if (unlikely(node->hits < 0))
			return INVALID(normalizer, "node %u has a negative hit count of %lld", id,
				       (long long)node->hits);
		if (unlikely(ckd_add(&hits, hits, node->hits)))
			return error_set(&normalizer->error, EOVERFLOW,
					 "at node %u the total of hits does not fit in 64 bits",
					 id);

		links[id] =
			(struct node_links){ .first_item = NO_ITEM,
					     .position = intern_node_position(tree, id) |
							 (is_time && node->hits ? HAS_HITS : 0) };
		if (unlikely(node->parent >= id)) {
			if (id)
				return INVALID(normalizer, "node %u comes before its parent %u", id,
					       node->parent);
			continue;
		}
		links[id].previous_sibling = links[node->parent].last_child;
		links[node->parent].last_child = id;
	}
	normalizer->builder.metadata.weight = hits;
	return 0;
}

/* Returns the node of a context or an allocation, or -1 if it has a negative value. */
static int64_t get_item_node(const struct tree *tree, bool is_time, uint32_t item)
{
	const struct raw_tables *tables = &tree->normalizer->tables;
	if (is_time) {
		const struct stackpipe_context *context = &tables->contexts.items[item];
		bool valid = (context->timestamp_nanos | context->cpu_nanos) >= 0 &&
			     context->wall_nanos >= STACKPIPE_NO_WALL;
		return valid ? (int64_t)context->node : -1;
	}
	const struct stackpipe_allocation *entry = &tables->allocations.items[item];
	bool valid = (entry->inuse_objects | entry->inuse_bytes | entry->alloc_objects |
		      entry->alloc_bytes) >= 0;
	return valid ? (int64_t)MIN(entry->node, UINT32_MAX) : -1;
}

static int link_items(struct tree *tree, bool is_time)
{
	/* From the last, so that each node's list is in the order added. */
	for (uint32_t item = tree->item_count; item--;) {
		int64_t node = get_item_node(tree, is_time, item);
		if (unlikely(node < 0 || node >= tree->node_count))
			return INVALID(tree->normalizer, "%s %u %s",
				       is_time ? "context" : "allocation", item,
				       node < 0 ? "has a negative value"
						: "names a node that was never added");
		tree->items[item].next = tree->links[node].first_item;
		tree->links[node].first_item = item;
	}
	return 0;
}

static int prepare_tree(struct tree *tree, bool is_time)
{
	struct stackpipe_normalizer *normalizer = tree->normalizer;
	struct raw_tables *tables = &normalizer->tables;
	if (vector_is_empty(&tables->nodes))
		vector_reset_zeroed(&tables->nodes, 1);
	tree->node_count = vector_get_count(&tables->nodes);
	tree->item_count =
		vector_get_count(&tables->contexts) + vector_get_count(&tables->allocations);
	if (tree->node_count > MAX_NODES)
		return TOO_BIG(normalizer, "the profile has %u nodes, over the limit of %zu",
			       tree->node_count, MAX_NODES);

	tree->links = buffer_reserve(&normalizer->node_links,
				     (tree->node_count + SPARE_NODES) * sizeof(*tree->links));
	tree->items = buffer_reserve(&normalizer->item_links,
				     (tree->item_count + SPARE_ITEMS) * sizeof(*tree->items));
	if (!tree->links || !tree->items || !tree->node_count ||
	    !row_set_reset(&normalizer->positions, sizeof(struct position)) ||
	    !vector_reserve(&tables->nodes, SPARE_NODES) ||
	    !vector_reserve(&tables->contexts, SPARE_ITEMS))
		return error_set_no_memory(&normalizer->error);
	tree->nodes = tables->nodes.items;

	int err = link_nodes(tree, is_time);
	tree->has_line_hits = !vector_is_empty(&tables->line_hits);
	if (!err && tree->has_line_hits)
		err = lines_begin(tree);
	return err ? err : link_items(tree, is_time);
}

/* The node that follows the subtree of `node`, or `top` if none under `top` does. */
static uint32_t get_next_subtree(const struct tree *tree, uint32_t node, uint32_t top)
{
	for (; node != top; node = tree->nodes[node].parent) {
		if (tree->links[node].previous_sibling)
			return tree->links[node].previous_sibling;
	}
	return top;
}

static int64_t get_self_weight(const struct tree *tree, bool is_time, uint32_t node)
{
	return is_time ? tree->nodes[node].hits : heap_get_node_bytes(tree, node);
}

static void add_subtree_weight(const struct tree *tree, bool is_time, uint32_t top, int64_t *sum)
{
	uint32_t node = top;
	do {
		*sum = checked_add(&tree->normalizer->builder, *sum,
				   get_self_weight(tree, is_time, node));
		uint32_t child = tree->links[node].last_child;
		node = child ? child : get_next_subtree(tree, node, top);
	} while (node != top);
}

/* The current or a pending position of the traversal. */
struct step {
	uint32_t node, parent_stack, depth;
};

ALWAYS_INLINE void add_samples(struct tree *tree, bool is_time, struct step step, uint32_t frame,
			       uint32_t stack)
{
	struct stackpipe_normalizer *normalizer = tree->normalizer;
	const sample_vector *samples = &normalizer->builder.samples;
	size_t before = vector_get_count(samples);
	if (unlikely(is_time && tree->has_line_hits))
		lines_add_samples(tree, step.node, step.parent_stack, frame);
	else
		(is_time ? time_add_samples : heap_add_samples)(tree, step.node, stack);
	normalizer->stack_frames += (vector_get_count(samples) - before) * step.depth;
	if (normalizer->uses_source_maps) {
		int64_t *weight =
			&get_mapped_script(normalizer, tree->nodes[step.node].script)->weight;
		*weight = checked_add(&normalizer->builder, *weight,
				      get_self_weight(tree, is_time, step.node));
	}
}

/* Reads only the links of most nodes, since a large tree does not fit in the CPU cache. */
ALWAYS_INLINE int walk_tree(struct tree *tree, bool is_time, uint32_t *frames, struct step *pending)
{
	struct stackpipe_normalizer *normalizer = tree->normalizer;
	struct builder *builder = &normalizer->builder;
	const struct node_links *all_links = tree->links;
	bool has_ignore_paths = normalizer->options.ignore_path_count;

	*pending++ = (struct step){};
	for (struct step step = { all_links[0].last_child, 0, 1 }; step.node;) {
		uint32_t id = step.node;
		struct node_links links = all_links[id];
		/* Ids decrease in irregular steps, which the hardware prefetcher misses. */
		__builtin_prefetch(&all_links[id - MIN(id, PREFETCH_DISTANCE)]);
		__builtin_prefetch(&tree->nodes[id - MIN(id, PREFETCH_DISTANCE)]);
		*pending = (struct step){ links.previous_sibling, step.parent_stack, step.depth };
		pending += links.previous_sibling != 0;

		if (unlikely(is_time && step.depth == 1 && time_should_remove(tree, id))) {
			add_subtree_weight(tree, is_time, id, &builder->metadata.idle_weight);
		} else if (unlikely(has_ignore_paths &&
				    is_ignored(normalizer, tree->nodes[id].script))) {
			add_subtree_weight(tree, is_time, id, &builder->metadata.ignored_weight);
		} else {
			uint32_t position = links.position & ~HAS_HITS, *frame = &frames[position];
			if (unlikely(!*frame))
				*frame = build_frame(normalizer, position);
			uint32_t stack = chain_intern(&builder->stacks, step.parent_stack, *frame);
			if (links.first_item != NO_ITEM || links.position & HAS_HITS)
				add_samples(tree, is_time, step, *frame, stack);
			if (links.last_child) {
				step = (struct step){ links.last_child, stack, step.depth + 1 };
				if (unlikely(step.depth > MAX_DEPTH))
					return TOO_BIG(normalizer,
						       "the tree is deeper than the limit of %d",
						       MAX_DEPTH);
				continue;
			}
		}
		step = *--pending;
	}
	return normalizer->error.code;
}

int normalize_tree(struct stackpipe_normalizer *normalizer)
{
	struct tree tree = { .normalizer = normalizer };
	bool is_time = normalizer->info.kind == STACKPIPE_TIME;
	int err = prepare_tree(&tree, is_time);
	if (err)
		return err;

	(is_time ? time_begin : heap_begin)(&tree);
	normalizer->builder.metadata.idle_weight = get_self_weight(&tree, is_time, 0);
	uint32_t *frames = vector_reset_zeroed(&normalizer->frame_ids,
					       row_set_get_count(&normalizer->positions));
	struct step *pending = buffer_reserve(
		&normalizer->walk_stack, (MIN(tree.node_count, MAX_DEPTH) + 2) * sizeof(*pending));
	if (!frames || !pending || vector_has_failed(&normalizer->strings) ||
	    row_set_has_failed(&normalizer->positions))
		return error_set_no_memory(&normalizer->error);
	/* Two copies of the loop, each without the other's branches. */
	return is_time ? walk_tree(&tree, true, frames, pending)
		       : walk_tree(&tree, false, frames, pending);
}
