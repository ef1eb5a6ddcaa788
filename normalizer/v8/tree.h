/* Shared by the traversal of a V8 tree and the rules for time and heap profiles. */
#pragma once

#include "normalizer/normalizer.h"

static constexpr uint32_t NO_ITEM = UINT32_MAX;
static constexpr uint32_t HAS_HITS = 0x80000000u;
static constexpr uint32_t SPARE_NODES = 2;
static constexpr uint32_t SPARE_ITEMS = 1;

struct node_links {
	uint32_t last_child, previous_sibling; /* 0, the root's id, for none */
	uint32_t first_item;		       /* context or allocation */
	uint32_t position;		       /* with HAS_HITS */
};

/* An item's successor in its node, and a slot for the sample rules. */
struct item_links {
	uint32_t next;
	bool labelled;
};

struct tree {
	struct stackpipe_normalizer *normalizer;
	struct stackpipe_node *nodes;
	struct node_links *links;
	struct item_links *items;
	uint32_t node_count, item_count;
	int64_t interval;
	bool has_line_hits;
};

#define FOR_EACH_ITEM(item, tree, node)                                                            \
	for (uint32_t item = (tree)->links[node].first_item; (item) != NO_ITEM;                    \
	     (item) = (tree)->items[item].next)

/* tree_frames.c */

/* A node's source position: these fields of `struct stackpipe_node`. Strings are raw ids. */
struct position {
	uint32_t name, script, script_id, line, column;
};

/* The id of a checked node's position. */
ALWAYS_INLINE uint32_t intern_node_position(struct tree *tree, uint32_t node)
{
	/* Read in place: loads from a copy that was just assembled would stall. */
	const struct position *position = (const void *)&tree->nodes[node].name;
	return ROW_INTERN_AT(&tree->normalizer->positions, name, position);
}

uint32_t build_frame(struct stackpipe_normalizer *normalizer, uint32_t position);

/* line_rules.c: for a time profile that has line hits */

[[nodiscard]] int lines_begin(struct tree *tree);

/* Replaces time_add_samples(). `frame` is that of the node's function. */
void lines_add_samples(struct tree *tree, uint32_t node, uint32_t parent_stack, uint32_t frame);

/* time_rules.c */

/* Uses the spare nodes and the spare item for the runtime frames. */
void time_begin(struct tree *tree);
bool time_should_remove(const struct tree *tree, uint32_t root_child);
void time_add_samples(struct tree *tree, uint32_t node, uint32_t stack);

/* heap_rules.c */

void heap_begin(struct tree *tree);
int64_t heap_get_node_bytes(const struct tree *tree, uint32_t node);
void heap_add_samples(struct tree *tree, uint32_t node, uint32_t stack);

/* The labels of a sample that has no context. */
static inline uint32_t get_node_labels(struct tree *tree, uint32_t node)
{
	struct stackpipe_normalizer *normalizer = tree->normalizer;
	bool labelled;
	if (normalizer->options.label_fn)
		return call_label_function(normalizer, node, nullptr, &labelled);
	return has_common_labels(normalizer) ? intern_label_set(normalizer, 0) : 0;
}
