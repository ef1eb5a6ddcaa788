/* The functions, lines or files of a run, sorted by value. */
#pragma once

#include "analysis/run.h"

struct function_row {
	struct function_totals totals;
	uint32_t function;
	int64_t sort_key;
};

/* The run owns the rows. */
struct function_table {
	struct function_row *rows;
	size_t row_count;
};

/* Has a row for each of the `count` elements of `totals` after the first, unless it is zero. */
[[nodiscard]] int function_table_build(struct function_table *table, struct run *run,
				       const struct function_totals *totals, uint32_t count,
				       enum sort_order order, struct error *error);

/*
 * Returns an array that the run owns, with a flag for each function whose name `pattern` matches.
 * Returns nullptr after recording an error.
 */
bool *find_matching_functions(struct run *run, const char *pattern, struct error *error);

int set_no_function_error(const char *pattern, struct error *error);
