/* `stackpipe callers`: the callers and the callees of the functions that match a pattern. */
#include "analysis/callers.h"

#include <stdlib.h>

#include "analysis/function_table.h"
#include "analysis/loader.h"
#include "analysis/report.h"

enum direction {
	TO_CALLER,
	TO_CALLEE,
	DIRECTION_COUNT,
};

struct neighbor {
	uint32_t function;
	int64_t total; /* of the samples whose stack has the call, once or more */
};

typedef VECTOR(struct neighbor) neighbor_vector;

struct call_graph {
	struct run *run;
	const bool *is_matching;
	struct row_set edges; /* struct stackpipe_link: a caller and its callee */
	neighbor_vector (*neighbors)[DIRECTION_COUNT]; /* by function, if it matches */
};

/* Returns each node's edge from its parent, which is 0 if no matching function has it. */
static uint32_t *intern_edges(struct call_graph *graph)
{
	struct call_tree *tree = &graph->run->tree;
	uint32_t *edge_of_node = ARENA_NEW(&tree->arena, uint32_t, call_tree_get_node_count(tree));
	if (!edge_of_node || !chain_set_reset(&graph->edges))
		return nullptr;
	for (uint32_t node = 1; node < call_tree_get_node_count(tree); node++) {
		struct stackpipe_link link = call_tree_get_node(tree, node);
		uint32_t caller = call_tree_get_node(tree, link.parent).item;
		if (caller && caller != link.item &&
		    (graph->is_matching[caller] || graph->is_matching[link.item]))
			edge_of_node[node] = chain_intern(&graph->edges, caller, link.item);
	}
	return row_set_has_failed(&graph->edges) ? nullptr : edge_of_node;
}

static bool add_neighbor(struct call_graph *graph, uint32_t function, enum direction direction,
			 struct neighbor neighbor)
{
	return !graph->is_matching[function] ||
	       vector_push(&graph->neighbors[function][direction], neighbor);
}

/* Lists each function's neighbors from the largest value down. */
static int find_neighbors(struct call_graph *graph, struct error *error)
{
	struct run *run = graph->run;
	graph->neighbors = arena_alloc(&run->tree.arena, call_tree_get_function_count(&run->tree),
				       sizeof(*graph->neighbors));
	const uint32_t *edge_of_node = intern_edges(graph);
	if (!graph->neighbors || !edge_of_node)
		return error_set_no_memory(error);
	uint32_t edge_count = row_set_get_count(&graph->edges);
	struct function_table table;
	if (function_table_build(&table, run, run_sum_by_key(run, edge_of_node, edge_count),
				 edge_count, SORT_BY_TOTAL, error))
		return error->code;
	for (const struct function_row *row = table.rows; row < table.rows + table.row_count;
	     row++) {
		struct stackpipe_link edge =
			ROW_SET_ROWS(&graph->edges, struct stackpipe_link)[row->function];
		if (!add_neighbor(graph, edge.item, TO_CALLER,
				  (struct neighbor){ edge.parent, row->totals.total }) ||
		    !add_neighbor(graph, edge.parent, TO_CALLEE,
				  (struct neighbor){ edge.item, row->totals.total }))
			return error_set_no_memory(error);
	}
	return 0;
}

static void free_graph(struct call_graph *graph)
{
	uint32_t count = call_tree_get_function_count(&graph->run->tree);
	for (uint32_t id = 0; graph->neighbors && id < count; id++) {
		vector_free(&graph->neighbors[id][TO_CALLER]);
		vector_free(&graph->neighbors[id][TO_CALLEE]);
	}
	row_set_free(&graph->edges);
}

static void write_function_text(struct buffer *out, const struct call_graph *graph,
				const struct function_row *row, const struct options *options)
{
	static const char *const titles[] = { [TO_CALLER] = "called by", [TO_CALLEE] = "calls" };
	const struct run *run = graph->run;
	buffer_puts(out, "\n");
	report_append_row(out, run, row->totals, report_get_location(run, row->function));
	for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
		const neighbor_vector *neighbors = &graph->neighbors[row->function][direction];
		size_t count = vector_get_count(neighbors),
		       shown_count = report_limit_rows(options, count, REPORT_ROW_COUNT);
		for (size_t i = 0; i < shown_count; i++) {
			buffer_printf(out, "%*s ", REPORT_SHARE_WIDTH - 1,
				      i ? "" : titles[direction]);
			report_append_share(out, run, neighbors->items[i].total);
			buffer_puts(out, "   ");
			report_append_function(
				out, report_get_location(run, neighbors->items[i].function));
			buffer_puts(out, "\n");
		}
		if (shown_count < count)
			buffer_printf(out, "%*s   and %zu more\n", 2 * REPORT_SHARE_WIDTH, "",
				      count - shown_count);
	}
}

static void write_function_json(struct json_writer *writer, const struct call_graph *graph,
				const struct function_row *row, const struct options *options)
{
	static const char *const keys[] = { [TO_CALLER] = "callers", [TO_CALLEE] = "callees" };
	json_break_line(writer);
	json_begin_object(writer, nullptr);
	report_write_function_json(writer, report_get_location(graph->run, row->function));
	report_write_totals_json(writer, row->totals);
	for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
		const neighbor_vector *neighbors = &graph->neighbors[row->function][direction];
		size_t count = vector_get_count(neighbors);
		json_begin_array(writer, keys[direction]);
		for (size_t i = 0; i < report_limit_rows(options, count, count); i++) {
			json_begin_object(writer, nullptr);
			report_write_function_json(
				writer,
				report_get_location(graph->run, neighbors->items[i].function));
			json_write_integer(writer, "total", neighbors->items[i].total);
			json_end_object(writer);
		}
		json_end_array(writer);
	}
	json_end_object(writer);
}

static void write_graph(struct buffer *out, const struct call_graph *graph,
			const struct function_table *table, const struct options *options)
{
	if (options->json) {
		struct json_writer writer = report_begin_json(out, graph->run, "functions");
		for (size_t i = 0; i < table->row_count; i++)
			write_function_json(&writer, graph, &table->rows[i], options);
		report_end_json(&writer);
		return;
	}
	report_append_total(out, graph->run, append_printable);
	buffer_puts(out, "\n");
	report_append_heading(out, "function");
	for (size_t i = 0; i < table->row_count; i++)
		write_function_text(out, graph, &table->rows[i], options);
}

static int write_callers(struct buffer *out, struct run *run, const struct options *options,
			 struct error *error)
{
	uint32_t count = call_tree_get_function_count(&run->tree);
	struct call_graph graph = { run, find_matching_functions(run, options->pattern, error) };
	if (!graph.is_matching)
		return error_get_code(error);
	struct function_totals *totals = run_sum_by_function(run);
	for (uint32_t id = 1; totals && id < count; id++) {
		if (!graph.is_matching[id])
			totals[id] = (struct function_totals){};
	}
	struct function_table table;
	if (function_table_build(&table, run, totals, count, SORT_BY_TOTAL, error))
		return error->code;
	if (!table.row_count)
		return set_no_function_error(options->pattern, error);
	int err = find_neighbors(&graph, error);
	if (!err)
		write_graph(out, &graph, &table, options);
	free_graph(&graph);
	return err;
}

int callers_run(const struct options *options)
{
	return report_on_run(options, write_callers);
}
