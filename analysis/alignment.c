/*
 * A rarely sampled function may be on one side only, and must not shift the others. So this is a
 * sequence alignment, which keeps both orders and maximizes the similarity of the pairs. To make it
 * linear, a long file is first cut at anchors, and what remains is aligned in a moving window.
 */
#include "analysis/alignment.h"

#include <errno.h>
#include <stdlib.h>

#include "base/intern.h"

static constexpr size_t WINDOW_SIZE = 64;
static constexpr size_t ANCHOR_LENGTH = 3;

static void pair_functions(struct anonymous_function *a, struct anonymous_function *b)
{
	if (!a->partner && !b->partner) {
		a->partner = b;
		b->partner = a;
	}
}

static float get_similarity(const struct anonymous_function *a, const struct anonymous_function *b)
{
	double larger = MAX(a->weight, b->weight);
	double weight_ratio = larger > 0 ? MIN(a->weight, b->weight) / larger : 0;
	bool has_same_column = a->column == b->column;
	return (float)(1 + 2 * has_same_column + 2 * (has_same_column && a->line == b->line) +
		       4 * weight_ratio);
}

static void skip_functions(struct anonymous_range *range, size_t count)
{
	*range = (struct anonymous_range){ range->items + count, range->count - count };
}

/* Aligns the start of both ranges, and advances them past what is decided. */
static int align_window(struct anonymous_range *base, struct anonymous_range *next)
{
	/* With one short side, the whole table is linear in the other. */
	bool is_whole = MIN(base->count, next->count) <= WINDOW_SIZE;
	size_t rows = is_whole ? base->count : WINDOW_SIZE;
	size_t columns = is_whole ? next->count : WINDOW_SIZE, width = columns + 1;
	float *scores = calloc((rows + 1) * width, sizeof(*scores));
	if (!scores)
		return -ENOMEM;
	for (size_t row = rows; row--;) {
		for (size_t column = columns; column--;) {
			float *cell = &scores[row * width + column];
			float paired = cell[width + 1] +
				       get_similarity(&base->items[row], &next->items[column]);
			*cell = MAX(MAX(cell[1], cell[width]), paired);
		}
	}
	/* The second half of a window is only lookahead. */
	size_t row = 0, column = 0, divisor = is_whole ? 1 : 2;
	while (row < rows / divisor && column < columns / divisor) {
		const float *cell = &scores[row * width + column];
		if (*cell > cell[1] && *cell > cell[width])
			pair_functions(&base->items[row++], &next->items[column++]);
		else if (cell[width] >= cell[1])
			row++;
		else
			column++;
	}
	free(scores);
	skip_functions(base, row);
	skip_functions(next, column);
	return 0;
}

/* The relative positions of consecutive functions, which an edit elsewhere does not change. */
struct signature {
	uint32_t columns[ANCHOR_LENGTH], line_offsets[ANCHOR_LENGTH];
};

struct occurrences {
	uint32_t counts[2];
	struct anonymous_function *starts[2];
};

static uint32_t intern_signature(struct row_set *signatures, const struct anonymous_function *start)
{
	struct signature signature;
	for (size_t i = 0; i < ANCHOR_LENGTH; i++) {
		signature.columns[i] = start[i].column;
		signature.line_offsets[i] = start[i].line - start->line;
	}
	return ROW_INTERN(signatures, &signature);
}

/* Pairs the functions whose signature occurs exactly once on each side. */
static int pair_anchors(const struct anonymous_range ranges[static 2])
{
	struct row_set signatures = {};
	struct occurrences *found = calloc(ranges[0].count + ranges[1].count + 1, sizeof(*found));
	bool is_ready = found && row_set_reset(&signatures, sizeof(struct signature));
	for (int side = 0; is_ready && side < 2; side++) {
		for (size_t i = 0; i + ANCHOR_LENGTH <= ranges[side].count; i++) {
			uint32_t id = intern_signature(&signatures, &ranges[side].items[i]);
			found[id].counts[side]++;
			found[id].starts[side] = &ranges[side].items[i];
		}
	}
	is_ready = is_ready && !row_set_has_failed(&signatures);
	for (uint32_t id = 1; is_ready && id < row_set_get_count(&signatures); id++) {
		bool is_unique = found[id].counts[0] == 1 && found[id].counts[1] == 1;
		for (size_t i = 0; is_unique && i < ANCHOR_LENGTH; i++)
			pair_functions(found[id].starts[0] + i, found[id].starts[1] + i);
	}
	free(found);
	row_set_free(&signatures);
	return is_ready ? 0 : -ENOMEM;
}

/* Returns the functions of `range` from `start` to the next one that has a partner. */
static struct anonymous_range get_gap(struct anonymous_range range,
				      struct anonymous_function *start)
{
	struct anonymous_function *end = start;
	while (end < range.items + range.count && !end->partner)
		end++;
	return (struct anonymous_range){ start, (size_t)(end - start) };
}

int align_functions(struct anonymous_range base, struct anonymous_range next)
{
	int err = 0;
	if (MIN(base.count, next.count) > WINDOW_SIZE)
		err = pair_anchors((struct anonymous_range[]){ base, next });

	/* Each gap is aligned with the gap that follows the partner of the anchor before it. */
	for (size_t index = 0; !err && index < base.count; index++) {
		struct anonymous_range base_gap = get_gap(base, &base.items[index]);
		if (!base_gap.count)
			continue;
		struct anonymous_range next_gap =
			get_gap(next, index ? base.items[index - 1].partner + 1 : next.items);
		index += base_gap.count;
		while (!err && base_gap.count && next_gap.count)
			err = align_window(&base_gap, &next_gap);
	}
	return err;
}
