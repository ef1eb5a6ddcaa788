/* A .cpuprofile's nodes are linked by `children`, by `parent` or by both, in any order. */
#include "producer/readers/devtools_tree.h"

struct node_links {
	uint32_t first_child, last_child, next_sibling; /* a node index + 1, or 0 */
	uint32_t preorder_index;
};

struct linker {
	struct devtools_tree *tree;
	struct reader *reader;
	struct error *error;
	const struct node_keys *keys;
	uint32_t *nodes_by_key;
	struct node_links *links;
	uint32_t node_count; /* without the synthetic root */
};

int devtools_tree_init(struct devtools_tree *tree, struct reader *reader)
{
	*tree = (struct devtools_tree){ reader };
	vector_truncate(&reader->nodes, 0);
	return row_set_reset(&tree->ids, sizeof(int64_t))
		       ? 0
		       : error_set_no_memory(&reader->result.error);
}

void devtools_tree_free(struct devtools_tree *tree)
{
	reader_free_row_set(tree->reader, &tree->ids);
	reader_free_vector(tree->reader, &tree->keys);
	reader_free_vector(tree->reader, &tree->edges);
	reader_free_vector(tree->reader, &tree->nodes_by_key);
}

void devtools_tree_set_keys(struct devtools_tree *tree, uint32_t node, struct node_keys keys)
{
	while (vector_get_count(&tree->keys) <= node) {
		if (!vector_push(&tree->keys, (struct node_keys){}))
			return;
	}
	if (keys.own)
		tree->keys.items[node].own = keys.own;
	if (keys.parent)
		tree->keys.items[node].parent = keys.parent;
}

/* The id in the file, for messages. */
static long long get_file_id(const struct linker *linker, uint32_t node)
{
	return ROW_SET_ROWS(&linker->tree->ids, int64_t)[linker->keys[node].own] ^ INT64_MIN;
}

static int index_keys(struct linker *linker)
{
	for (uint32_t node = 0; node < linker->node_count; node++) {
		uint32_t key = linker->keys[node].own;
		/* In the nested form ids may repeat, and samples refer to the last such node. */
		if (!linker->tree->is_nested && !key)
			return error_set(linker->error, EINVAL, "node %u of \"nodes\" has no id",
					 node + 1);
		if (!linker->tree->is_nested && linker->nodes_by_key[key] != NO_NODE)
			return error_set(linker->error, EINVAL, "two nodes have the id %lld",
					 get_file_id(linker, node));
		if (key)
			linker->nodes_by_key[key] = node;
	}
	return 0;
}

static void add_child(struct linker *linker, uint32_t parent, uint32_t child)
{
	if (parent == NO_NODE || child == NO_NODE)
		return;
	uint32_t *current_parent = &get_node(linker->reader, child)->parent;
	if (*current_parent == parent)
		return;
	if (*current_parent != NO_NODE) {
		error_record(
			linker->error, EINVAL,
			"node %lld has two parents, %lld and %lld, so the nodes form a cycle or no tree",
			get_file_id(linker, child), get_file_id(linker, *current_parent),
			get_file_id(linker, parent));
		return;
	}

	*current_parent = parent;
	struct node_links *links = &linker->links[parent];
	if (links->last_child)
		linker->links[links->last_child - 1].next_sibling = child + 1;
	else
		links->first_child = child + 1;
	links->last_child = child + 1;
}

/* Returns the synthetic root, which follows the file's nodes, if the file has none. */
static uint32_t find_root(const struct linker *linker)
{
	uint32_t root = linker->node_count, candidate_count = 0;
	for (uint32_t index = 0; index < linker->node_count; index++) {
		const struct stackpipe_node *node = get_node(linker->reader, index);
		if (node->parent != NO_NODE)
			continue;
		if (TEXT_IS(reader_get_string(linker->reader, node->name), "(root)"))
			return index;
		root = linker->keys[index].parent ? root : index;
		candidate_count++;
	}
	return candidate_count == 1 ? root : linker->node_count;
}

static void copy_in_preorder(struct linker *linker, uint32_t root, node_vector *ordered)
{
	struct node_links *links = linker->links;
	for (uint32_t node = root;;) {
		struct stackpipe_node copy = *get_node(linker->reader, node);
		links[node].preorder_index = vector_get_count(ordered);
		copy.parent = node == root ? 0 : links[copy.parent].preorder_index;
		vector_push(ordered, copy);

		uint32_t next = links[node].first_child;
		for (; !next && node != root; node = get_node(linker->reader, node)->parent)
			next = links[node].next_sibling;
		if (!next)
			return;
		node = next - 1;
	}
}

/* An unreachable node is in a cycle or below one. */
static void report_cycle(const struct linker *linker, uint32_t node)
{
	for (uint32_t step = 0; step < linker->node_count; step++)
		node = get_node(linker->reader, node)->parent;
	error_record(linker->error, EINVAL, "node %lld is its own ancestor: the nodes form a cycle",
		     get_file_id(linker, node));
}

static int link_flat_nodes(struct linker *linker)
{
	struct reader *reader = linker->reader;
	VECTOR_FOR_EACH(edge, &linker->tree->edges)
		add_child(linker, edge->parent, linker->nodes_by_key[edge->child]);
	for (uint32_t node = 0; node < linker->node_count; node++)
		add_child(linker, linker->nodes_by_key[linker->keys[node].parent], node);
	if (linker->error->code)
		return linker->error->code;

	node_vector ordered = {};
	if (!vector_push(&reader->nodes, (struct stackpipe_node){ .parent = NO_NODE }) ||
	    !buffer_reserve(&ordered.bytes, reader->nodes.bytes.size))
		return error_set_no_memory(linker->error);

	uint32_t root = find_root(linker);
	for (uint32_t node = 0; node < linker->node_count; node++) {
		if (node != root && get_node(reader, node)->parent == NO_NODE)
			add_child(linker, root, node);
	}
	copy_in_preorder(linker, root, &ordered);
	for (uint32_t node = 0; node < linker->node_count && !linker->error->code; node++) {
		if (node != root && !linker->links[node].preorder_index)
			report_cycle(linker, node);
		linker->nodes_by_key[linker->keys[node].own] = linker->links[node].preorder_index;
	}
	vector_free(&reader->nodes);
	reader->nodes = ordered;
	return linker->error->code;
}

int devtools_tree_link(struct devtools_tree *tree)
{
	struct reader *reader = tree->reader;
	uint32_t key_count = row_set_get_count(&tree->ids), node_count = get_node_count(reader);
	devtools_tree_set_keys(tree, node_count, (struct node_keys){});
	struct linker linker = {
		.tree = tree,
		.reader = reader,
		.error = &reader->result.error,
		.keys = tree->keys.items,
		.nodes_by_key = vector_reset_zeroed(&tree->nodes_by_key, key_count),
		.node_count = node_count,
	};
	if (!linker.nodes_by_key || row_set_has_failed(&tree->ids) ||
	    vector_has_failed(&tree->keys) || vector_has_failed(&tree->edges))
		return error_set_no_memory(linker.error);
	memset(linker.nodes_by_key, 0xff, key_count * sizeof(uint32_t));
	int err = index_keys(&linker);
	if (err || tree->is_nested)
		return err;

	VECTOR(struct node_links) links = {};
	linker.links = vector_reset_zeroed(&links, node_count + 1);
	err = linker.links ? link_flat_nodes(&linker) : error_set_no_memory(linker.error);
	vector_free(&links);
	return err;
}

void devtools_tree_write(struct devtools_tree *tree)
{
	struct reader *reader = tree->reader;
	uint32_t count = get_node_count(reader), first = tree->written_node_count > 0;
	for (uint32_t index = 1; first && index < count; index++) {
		struct stackpipe_node *node = get_node(reader, index);
		node->parent = devtools_tree_get_written_id(tree, node->parent);
	}
	stackpipe_add_nodes(reader->writer, get_node(reader, first), count - first);
	tree->written_node_count += count - first;
}
