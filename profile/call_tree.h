/* A profile as a tree of functions, in which an inlined call is a node of its own. */
#pragma once

#include "base/arena.h"
#include "base/intern.h"
#include "base/vector.h"
#include "profile/tables.h"

/* What makes two frames one function. */
enum function_identity {
	IDENTITY_CANONICAL, /* the file, and the name after function_name_canonicalize() */
	IDENTITY_RAW_NAME,  /* the name as recorded, in any file */
	IDENTITY_LINE,	    /* the canonical name, the file and the line that was sampled */
	IDENTITY_FILE,	    /* the file alone, which is also the name */
};

struct call_tree_function {
	uint32_t name, file; /* in `strings` */
	uint32_t line;	     /* only with IDENTITY_LINE */
};

/* Node 0 is the root, and a parent precedes its children. A node's item is a function. */
struct call_tree {
	struct blob_set strings;
	struct row_set functions; /* struct call_tree_function */
	u32_vector lines;	  /* the first known line of each function */
	struct row_set nodes;
	uint32_t *node_of_stack;
	struct arena arena;
};

/*
 * Frames that the profile's drop_frames hides are left out. Returns 0, -ENOMEM, or an error of
 * base/regex.h for that pattern. The tree must be freed in all cases.
 */
[[nodiscard]] int call_tree_build(struct call_tree *tree, const struct stackpipe_profile *profile,
				  enum function_identity identity);
void call_tree_free(struct call_tree *tree);

/* Returns each node's self value of the sample type `type`, or nullptr. The tree owns the array. */
int64_t *call_tree_sum_values(struct call_tree *tree, const struct stackpipe_profile *profile,
			      uint32_t type);

static inline uint32_t call_tree_get_node_count(const struct call_tree *tree)
{
	return row_set_get_count(&tree->nodes);
}

/* Function 0 stands for the root, and is included. */
static inline uint32_t call_tree_get_function_count(const struct call_tree *tree)
{
	return row_set_get_count(&tree->functions);
}

static inline struct stackpipe_link call_tree_get_node(const struct call_tree *tree, uint32_t node)
{
	return ROW_SET_ROWS(&tree->nodes, struct stackpipe_link)[node];
}

static inline text_t call_tree_get_name(const struct call_tree *tree, uint32_t function)
{
	return blob_set_get(
		&tree->strings,
		ROW_SET_ROWS(&tree->functions, struct call_tree_function)[function].name);
}

static inline text_t call_tree_get_file(const struct call_tree *tree, uint32_t function)
{
	return blob_set_get(
		&tree->strings,
		ROW_SET_ROWS(&tree->functions, struct call_tree_function)[function].file);
}

static inline uint32_t call_tree_get_line(const struct call_tree *tree, uint32_t function)
{
	return tree->lines.items[function];
}

static inline uint32_t call_tree_get_sampled_line(const struct call_tree *tree, uint32_t function)
{
	return ROW_SET_ROWS(&tree->functions, struct call_tree_function)[function].line;
}
