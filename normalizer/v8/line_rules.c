/*
 * Splits a node's samples among the lines of its function. V8 counts hits by line but does not say
 * which sample hit which line, so contexts are distributed in proportion to the hits.
 */
#include <stdlib.h>

#include "normalizer/v8/tree.h"

static int compare_line_hits(const void *left, const void *right)
{
	const struct stackpipe_line_hits *a = left, *b = right;
	if (a->node != b->node)
		return a->node < b->node ? -1 : 1;
	if (a->line != b->line)
		return a->line < b->line ? -1 : 1;
	return (a->column > b->column) - (a->column < b->column);
}

int lines_begin(struct tree *tree)
{
	struct stackpipe_normalizer *normalizer = tree->normalizer;
	auto rows = &normalizer->tables.line_hits;
	int64_t total = 0;
	VECTOR_FOR_EACH(row, rows) {
		if (row->node >= tree->node_count)
			return INVALID(normalizer, "line %u names node %u, which was never added",
				       row->line, row->node);
		if (row->hits < 0 || ckd_add(&total, total, row->hits))
			return INVALID(normalizer,
				       "line %u of node %u has an invalid hit count of %lld",
				       row->line, row->node, (long long)row->hits);
	}
	qsort(rows->items, vector_get_count(rows), sizeof(*rows->items), compare_line_hits);
	return 0;
}

/* Returns the first row of `node` or of a later node. */
static const struct stackpipe_line_hits *find_first_row(const struct tree *tree, uint32_t node)
{
	auto rows = &tree->normalizer->tables.line_hits;
	uint32_t low = 0;
	for (uint32_t high = vector_get_count(rows); low < high;) {
		uint32_t middle = low + (high - low) / 2;
		if (rows->items[middle].node < node)
			low = middle + 1;
		else
			high = middle;
	}
	return rows->items + low;
}

/* Returns the line in `file` that `row` maps to, or 0 if the map does not determine one. */
static uint32_t map_line(struct stackpipe_normalizer *normalizer, const struct stackpipe_node *node,
			 const struct stackpipe_line_hits *row, uint32_t file)
{
	/* Without a column, the function's first line may be all of a minified script. */
	if (!row->line || (!row->column && row->line == node->line))
		return 0;
	struct original original = {};
	uint32_t frame_flags = 0;
	struct mapped_script *script = map_position(normalizer, node->script, row->line,
						    row->column, &original, &frame_flags);
	return script && intern_source_file(normalizer, script, original.source) == file
		       ? original.line
		       : 0;
}

/* Returns a frame of the same function as `function_frame`, at the line of `row`. */
static uint32_t build_line_frame(struct tree *tree, uint32_t function_frame,
				 const struct stackpipe_line_hits *row)
{
	struct stackpipe_normalizer *normalizer = tree->normalizer;
	struct builder *builder = &normalizer->builder;
	const struct stackpipe_node *node = &tree->nodes[row->node];
	struct stackpipe_frame frame =
		ROW_SET_ROWS(&builder->frames, struct stackpipe_frame)[function_frame];
	uint32_t function =
		ROW_SET_ROWS(&builder->lines, struct stackpipe_line)[frame.line].function;
	uint32_t file = ROW_SET_ROWS(&builder->functions, struct stackpipe_function)[function].file;

	bool is_mapped =
		normalizer->uses_source_maps && get_mapped_script(normalizer, node->script)->map;
	uint32_t line = is_mapped ? map_line(normalizer, node, row, file) : row->line;
	if (!line)
		return function_frame;
	frame.line = builder_intern_line(builder, (struct stackpipe_line){ function, line });
	return builder_intern_frame(builder, frame);
}

/* Hands out a node's contexts in an order that spreads any run of them over the whole profile. */
struct context_cursor {
	u32_vector items;
	uint32_t count, stride, index, taken_count;
};

static bool are_coprime(uint32_t a, uint32_t b)
{
	while (b) {
		uint32_t remainder = a % b;
		a = b;
		b = remainder;
	}
	return a == 1;
}

static struct context_cursor open_context_cursor(const struct tree *tree, uint32_t node)
{
	constexpr double INVERSE_GOLDEN_RATIO = 0.618;
	struct context_cursor cursor = {};
	FOR_EACH_ITEM(item, tree, node)
		vector_push(&cursor.items, item);
	cursor.count = vector_get_count(&cursor.items);
	cursor.stride = (uint32_t)(cursor.count * INVERSE_GOLDEN_RATIO);
	while (!are_coprime(cursor.stride, cursor.count))
		cursor.stride++;
	return cursor;
}

/* Links contexts until `end` have been taken in all. Returns the first of the new list. */
static uint32_t take_contexts(struct tree *tree, struct context_cursor *cursor, int64_t end)
{
	uint32_t first = NO_ITEM;
	for (; cursor->taken_count < end; cursor->taken_count++) {
		uint32_t item = cursor->items.items[cursor->index];
		tree->items[item].next = first;
		first = item;
		cursor->index = (cursor->index + cursor->stride) % cursor->count;
	}
	return first;
}

static int64_t scale_count(int64_t count, int64_t numerator, int64_t denominator)
{
	return denominator ? (int64_t)((__int128)count * numerator / denominator) : 0;
}

static void add_partial_samples(struct tree *tree, uint32_t node, uint32_t stack, int64_t hits,
				uint32_t first_item)
{
	tree->nodes[node].hits = hits;
	tree->links[node].first_item = first_item;
	if (hits || first_item != NO_ITEM)
		time_add_samples(tree, node, stack);
}

void lines_add_samples(struct tree *tree, uint32_t node, uint32_t parent_stack, uint32_t frame)
{
	struct builder *builder = &tree->normalizer->builder;
	const struct stackpipe_line_hits *row = find_first_row(tree, node);
	/* V8 gives a built-in function the lines of its caller. */
	const struct stackpipe_line_hits *end =
		tree->nodes[node].line ? find_first_row(tree, node + 1) : row;
	int64_t node_hits = tree->nodes[node].hits, line_hits = 0;
	for (auto each = row; each < end; each++)
		line_hits += each->hits;

	/* The node's count is authoritative: a surplus is scaled down, and a shortfall has no line.
	 */
	struct context_cursor cursor = open_context_cursor(tree, node);
	int64_t cumulative_hits = 0, assigned_hits = 0;
	for (; row < end; row++) {
		cumulative_hits += row->hits;
		int64_t hits = scale_count(cumulative_hits, MIN(node_hits, line_hits), line_hits) -
			       assigned_hits;
		assigned_hits += hits;
		uint32_t stack = chain_intern(&builder->stacks, parent_stack,
					      build_line_frame(tree, frame, row));
		int64_t context_end = scale_count(assigned_hits, cursor.count, node_hits);
		add_partial_samples(tree, node, stack, hits,
				    take_contexts(tree, &cursor, context_end));
	}
	add_partial_samples(tree, node, chain_intern(&builder->stacks, parent_stack, frame),
			    node_hits - assigned_hits, take_contexts(tree, &cursor, cursor.count));
	tree->nodes[node].hits = node_hits;

	if (vector_has_failed(&cursor.items))
		error_record(&tree->normalizer->error, ENOMEM, "out of memory");
	vector_free(&cursor.items);
}
