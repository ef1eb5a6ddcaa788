/* The call tree of a .cpuprofile or .heapprofile. Its nodes are in the reader's `nodes`. */
#pragma once

#include "producer/readers/json_tree.h"

static constexpr uint32_t NO_NODE = UINT32_MAX;

/* A file's node ids are arbitrary numbers. A key is such an id, interned; 0 means none. */
struct node_keys {
	uint32_t own, parent;
};

struct child_edge {
	uint32_t parent; /* a node index */
	uint32_t child;	 /* a key */
};

struct devtools_tree {
	struct reader *reader;
	bool is_nested; /* the nodes are in preorder, and have their parents already */
	struct row_set ids;
	VECTOR(struct node_keys) keys; /* by node index */
	VECTOR(struct child_edge) edges;
	u32_vector nodes_by_key; /* after devtools_tree_link(): a node index, or NO_NODE */

	/* The trees of several threads share one root. Set this to the number of nodes so far. */
	uint32_t written_node_count;
};

/* Call devtools_tree_free() even if this fails. */
[[nodiscard]] int devtools_tree_init(struct devtools_tree *tree, struct reader *reader);
void devtools_tree_free(struct devtools_tree *tree);

static inline uint32_t devtools_tree_intern_id(struct devtools_tree *tree, int64_t id)
{
	/* Inverting the sign bit keeps the id 0 from being the zero row, which means none. */
	int64_t row = id ^ INT64_MIN;
	return ROW_INTERN(&tree->ids, &row);
}

/* Returns the key of the current JSON value, or 0 for null. */
static inline uint32_t devtools_tree_read_key(struct devtools_tree *tree)
{
	struct json *json = &tree->reader->json;
	int64_t id = json_read_scaled(json, 1);
	return json_is(json, 'n') ? 0 : devtools_tree_intern_id(tree, id);
}

/* Sets those of a node's `keys` that are not 0. */
void devtools_tree_set_keys(struct devtools_tree *tree, uint32_t node, struct node_keys keys);

/* Sorts the nodes in preorder, sets their parents, and fills `nodes_by_key`. */
[[nodiscard]] int devtools_tree_link(struct devtools_tree *tree);

/* Adds the linked nodes to the writer. */
void devtools_tree_write(struct devtools_tree *tree);

/* The id that a linked node has in the writer. */
static inline uint32_t devtools_tree_get_written_id(const struct devtools_tree *tree, uint32_t node)
{
	return node && tree->written_node_count ? node + tree->written_node_count - 1 : node;
}
