#include "analysis/function_table.h"

#include <stdlib.h>

#include "base/regex.h"

static int compare_rows(const void *left, const void *right)
{
	const struct function_row *a = left, *b = right;
	if (a->sort_key != b->sort_key)
		return a->sort_key > b->sort_key ? -1 : 1;
	if (a->totals.total != b->totals.total)
		return a->totals.total > b->totals.total ? -1 : 1;
	return a->function < b->function ? -1 : 1;
}

int function_table_build(struct function_table *table, struct run *run,
			 const struct function_totals *totals, uint32_t count,
			 enum sort_order order, struct error *error)
{
	*table = (struct function_table){ ARENA_NEW(&run->tree.arena, struct function_row, count) };
	if (!totals || !table->rows)
		return error_set_no_memory(error);
	for (uint32_t id = 1; id < count; id++) {
		int64_t key = order == SORT_BY_TOTAL ? totals[id].total : totals[id].self;
		if (totals[id].total || totals[id].self)
			table->rows[table->row_count++] =
				(struct function_row){ totals[id], id, llabs(key) };
	}
	qsort(table->rows, table->row_count, sizeof(*table->rows), compare_rows);
	return 0;
}

bool *find_matching_functions(struct run *run, const char *pattern, struct error *error)
{
	uint32_t count = call_tree_get_function_count(&run->tree);
	bool *is_matching = ARENA_NEW(&run->tree.arena, bool, count);
	struct regex regex = {};
	int result = is_matching ? regex_compile(&regex, text_from_string(pattern), error)
				 : error_set_no_memory(error);
	for (uint32_t id = 1; result >= 0 && id < count; id++) {
		result = regex_match(&regex, call_tree_get_name(&run->tree, id), error);
		is_matching[id] = result > 0;
	}
	regex_free(&regex);
	return result < 0 ? nullptr : is_matching;
}

int set_no_function_error(const char *pattern, struct error *error)
{
	return error_set(error, ENODATA,
			 "no function with samples matches \"%s\"; 'stackpipe top' lists them",
			 pattern);
}
