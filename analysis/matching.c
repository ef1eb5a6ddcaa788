#include "analysis/matching.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/alignment.h"
#include "analysis/statistics.h"
#include "analysis/symbols.h"

struct function_key {
	uint32_t name;
	uint32_t file; /* 0 if the name alone is enough */
	uint32_t side; /* SIDE_COUNT, unless it is anonymous and has yet to be aligned */
};

struct matcher {
	struct matching *matching;
	const struct run *runs;
	uint32_t run_count, base_count;
	struct symbols symbols;
	struct row_set keys; /* struct function_key, by id */
	VECTOR(struct anonymous_function) anonymous;
};

/* Returns 0 if memory ran out. */
static uint32_t add_function(struct matcher *matcher, uint32_t run, uint32_t function)
{
	const struct call_tree *tree = &matcher->runs[run].tree;
	struct function_location location = { call_tree_get_name(tree, function),
					      call_tree_get_file(tree, function),
					      call_tree_get_line(tree, function) };
	struct symbol symbol = matcher->symbols.of_run[run][function];
	struct anonymous_function anonymous = {
		.file = matcher->symbols.file_usages.items[symbol.file].original,
		.side = run < matcher->base_count ? SIDE_BASE : SIDE_NEW,
	};
	bool is_anonymous = parse_anonymous_name(location.name, &anonymous.line, &anonymous.column);
	bool needs_file =
		is_anonymous || matcher->symbols.name_usages.items[symbol.name].is_ambiguous;
	struct function_key key = { symbol.name, needs_file ? anonymous.file : 0,
				    is_anonymous ? anonymous.side : SIDE_COUNT };

	uint32_t id = anonymous.id = ROW_INTERN_AT(&matcher->keys, name, &key);
	if (id == vector_get_count(&matcher->matching->functions) &&
	    (!vector_push(&matcher->matching->functions, location) ||
	     (is_anonymous && !vector_push(&matcher->anonymous, anonymous))))
		return 0;
	matcher->matching->functions.items[id] = location;
	return id;
}

static int add_run(struct matcher *matcher, uint32_t run)
{
	uint32_t count = call_tree_get_function_count(&matcher->runs[run].tree);
	uint32_t *ids = matcher->matching->ids[run] =
		ARENA_NEW(&matcher->matching->arena, uint32_t, count);
	for (uint32_t function = 1; ids && function < count; function++) {
		ids[function] = add_function(matcher, run, function);
		if (!ids[function])
			return -ENOMEM;
	}
	return ids ? 0 : -ENOMEM;
}

/* Gives each anonymous function its mean share of the self values of its side. */
static int weigh_anonymous_functions(struct matcher *matcher)
{
	double *weights =
		ARENA_NEW(&matcher->symbols.arena, double, row_set_get_count(&matcher->keys));
	if (!weights)
		return -ENOMEM;
	for (uint32_t index = 0; index < matcher->run_count; index++) {
		const struct run *run = &matcher->runs[index];
		double side_count = index < matcher->base_count
					    ? matcher->base_count
					    : matcher->run_count - matcher->base_count;
		for (uint32_t node = 1;
		     run->magnitude && node < call_tree_get_node_count(&run->tree); node++)
			weights[matcher->matching
					->ids[index][call_tree_get_node(&run->tree, node).item]] +=
				fabs((double)run->values[node]) / (double)run->magnitude /
				side_count;
	}
	VECTOR_FOR_EACH(function, &matcher->anonymous)
		function->weight = weights[function->id];
	return 0;
}

static int compare_positions(const void *left, const void *right)
{
	const struct anonymous_function *a = left, *b = right;
	const uint32_t a_keys[] = { a->file, a->side, a->line, a->column, a->id };
	const uint32_t b_keys[] = { b->file, b->side, b->line, b->column, b->id };
	for (size_t i = 0; i < ARRAY_SIZE(a_keys); i++) {
		if (a_keys[i] != b_keys[i])
			return a_keys[i] < b_keys[i] ? -1 : 1;
	}
	return 0;
}

static int align_each_file(struct anonymous_function *functions, size_t count)
{
	qsort(functions, count, sizeof(*functions), compare_positions);
	int err = 0;
	for (size_t start = 0, end = 0; !err && start < count; start = end) {
		size_t middle = start;
		for (; end < count && functions[end].file == functions[start].file; end++)
			middle += functions[end].side == SIDE_BASE;
		err = align_functions((struct anonymous_range){ functions + start, middle - start },
				      (struct anonymous_range){ functions + middle, end - middle });
	}
	return err;
}

/* Gives each anonymous function of the base the id of its partner. */
static int match_anonymous_functions(struct matcher *matcher)
{
	uint32_t *partners =
		ARENA_NEW(&matcher->symbols.arena, uint32_t, row_set_get_count(&matcher->keys));
	if (!partners || weigh_anonymous_functions(matcher) ||
	    align_each_file(matcher->anonymous.items, vector_get_count(&matcher->anonymous)))
		return -ENOMEM;
	VECTOR_FOR_EACH(function, &matcher->anonymous)
		partners[function->id] = function->partner ? function->partner->id : 0;
	for (uint32_t run = 0; run < matcher->base_count; run++) {
		uint32_t *ids = matcher->matching->ids[run];
		for (uint32_t i = 1; i < call_tree_get_function_count(&matcher->runs[run].tree);
		     i++)
			ids[i] = partners[ids[i]] ? partners[ids[i]] : ids[i];
	}
	return 0;
}

static int match_functions(struct matcher *matcher)
{
	struct matching *matching = matcher->matching;
	matching->ids = ARENA_NEW(&matching->arena, uint32_t *, matcher->run_count);
	if (!matching->ids || !row_set_reset(&matcher->keys, sizeof(struct function_key)) ||
	    !vector_push(&matching->functions, { .name = TEXT("(total)") }))
		return -ENOMEM;
	int err = symbols_build(&matcher->symbols, matcher->runs, matcher->run_count);
	for (uint32_t run = 0; !err && run < matcher->run_count; run++)
		err = add_run(matcher, run);
	if (!err && row_set_has_failed(&matcher->keys))
		return -ENOMEM;
	return err || vector_is_empty(&matcher->anonymous) ? err
							   : match_anonymous_functions(matcher);
}

int matching_build(struct matching *matching, const struct run *runs, uint32_t run_count,
		   uint32_t base_count)
{
	struct matcher matcher = { matching, runs, run_count, base_count };
	int err = match_functions(&matcher);
	symbols_free(&matcher.symbols);
	row_set_free(&matcher.keys);
	vector_free(&matcher.anonymous);
	return err;
}

void matching_free(struct matching *matching)
{
	vector_free(&matching->functions);
	arena_free(&matching->arena);
}
