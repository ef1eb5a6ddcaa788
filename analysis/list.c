/* `stackpipe list`: the source of the functions that match a pattern, with values by line. */
#include "analysis/list.h"

#include <stdlib.h>

#include "analysis/function_table.h"
#include "analysis/loader.h"
#include "analysis/report.h"
#include "analysis/sources.h"

/* A longer run of lines without samples is shortened to its first and last CONTEXT_LINES. */
static constexpr uint32_t MAX_GAP_LINES = 30;
static constexpr uint32_t CONTEXT_LINES = 3;
/* A line of minified code is truncated. */
static constexpr size_t MAX_LINE_SIZE = 400;

struct source_line {
	uint32_t number; /* 0 if unknown */
	struct function_totals totals;
};

typedef VECTOR(struct source_line) line_vector;

struct listed_function {
	struct function_location location;
	uint32_t source;   /* in `sources` */
	line_vector lines; /* those with a value */
};

/* The run's tree has an item for each line. A listed function is all items of one name and file. */
struct listing {
	struct run *run;
	struct row_set keys; /* struct stackpipe_link: a name and a file in the tree's strings */
	VECTOR(struct listed_function) functions; /* by key */
	struct function_table table;
	struct sources sources;
	line_vector shown_lines; /* scratch */
};

/* Returns the function's key, or 0 if memory ran out. */
static uint32_t add_line(struct listing *listing, uint32_t item, struct function_totals totals)
{
	const struct call_tree *tree = &listing->run->tree;
	struct call_tree_function line =
		ROW_SET_ROWS(&tree->functions, struct call_tree_function)[item];
	struct function_location location = report_get_location(listing->run, item);
	uint32_t key = chain_intern(&listing->keys, line.name, line.file);
	if (key == vector_get_count(&listing->functions))
		vector_push(&listing->functions,
			    { location, sources_add(&listing->sources, location.file) });
	if (!key || key >= vector_get_count(&listing->functions))
		return 0;
	struct listed_function *function = &listing->functions.items[key];
	if (location.line && (!function->location.line || location.line < function->location.line))
		function->location.line = location.line;
	return vector_push(&function->lines, { line.line, totals }) ? key : 0;
}

static int collect_functions(struct listing *listing, const char *pattern, struct error *error)
{
	struct run *run = listing->run;
	struct call_tree *tree = &run->tree;
	const bool *is_matching = find_matching_functions(run, pattern, error);
	if (!is_matching)
		return error_get_code(error);
	const struct function_totals *totals = run_sum_by_function(run);
	uint32_t *keys = ARENA_NEW(&tree->arena, uint32_t, call_tree_get_function_count(tree));
	uint32_t *node_keys = ARENA_NEW(&tree->arena, uint32_t, call_tree_get_node_count(tree));
	if (!totals || !keys || !node_keys || !chain_set_reset(&listing->keys) ||
	    !vector_push(&listing->functions, {}))
		return error_set_no_memory(error);

	for (uint32_t item = 1; item < call_tree_get_function_count(tree); item++) {
		if (!is_matching[item] || (!totals[item].total && !totals[item].self))
			continue;
		keys[item] = add_line(listing, item, totals[item]);
		if (!keys[item])
			return error_set_no_memory(error);
	}
	for (uint32_t node = 1; node < call_tree_get_node_count(tree); node++)
		node_keys[node] = keys[call_tree_get_node(tree, node).item];
	uint32_t count = vector_get_count(&listing->functions);
	if (function_table_build(&listing->table, run, run_sum_by_key(run, node_keys, count), count,
				 SORT_BY_TOTAL, error))
		return error->code;
	return listing->table.row_count ? 0 : set_no_function_error(pattern, error);
}

static int compare_lines(const void *left, const void *right)
{
	const struct source_line *a = left, *b = right;
	return (a->number > b->number) - (a->number < b->number);
}

/* Adds the lines from `start` up to `end` that the file has, without values. */
static void add_context(line_vector *lines, uint64_t start, uint64_t end, uint32_t line_count)
{
	for (uint64_t number = start; number < end && number <= line_count; number++)
		vector_push(lines, { (uint32_t)number });
}

/* Fills `shown_lines` with the lines that have values, and the source around them. */
static void choose_lines(struct listing *listing, struct listed_function *function)
{
	line_vector *shown = &listing->shown_lines;
	uint32_t line_count =
		source_file_get_line_count(&listing->sources.files.items[function->source]);
	uint64_t next = MAX(function->location.line, 1);
	qsort(function->lines.items, vector_get_count(&function->lines),
	      sizeof(*function->lines.items), compare_lines);
	vector_truncate(shown, 0);
	VECTOR_FOR_EACH(line, &function->lines) {
		if (line->number > next + MAX_GAP_LINES) {
			add_context(shown, next, next + CONTEXT_LINES, line_count);
			next = line->number - CONTEXT_LINES;
		}
		add_context(shown, next, line->number, line_count);
		vector_push(shown, *line);
		next = line->number ? (uint64_t)line->number + 1 : next;
	}
	if (vector_get_end(&function->lines)[-1].number)
		add_context(shown, next, next + CONTEXT_LINES, line_count);
}

static bool has_line(const struct source_file *file, uint32_t number)
{
	return number && number <= source_file_get_line_count(file);
}

/* Replaces `text` with the line as valid UTF-8. */
static void get_source_text(struct buffer *text, const struct source_file *file, uint32_t number)
{
	text_t line = source_file_get_line(file, number);
	text->size = 0;
	utf8_repair(text, (text_t){ line.data, MIN(line.size, MAX_LINE_SIZE) });
	if (line.size > MAX_LINE_SIZE)
		buffer_puts(text, "…");
}

static void append_optional_share(struct buffer *out, const struct run *run, int64_t value)
{
	if (value)
		report_append_share(out, run, value);
	else
		buffer_printf(out, "%*s", REPORT_SHARE_WIDTH, "");
}

/* Tabs become spaces, which append_printable() would otherwise escape. */
static void append_source_text(struct buffer *out, text_t text)
{
	while (text.size) {
		size_t size = text.size;
		text_t part = text_cut(&text, '\t');
		append_printable(out, part);
		buffer_puts(out, part.size < size ? "    " : "");
	}
}

static void write_lines_text(struct buffer *out, const struct listing *listing,
			     const struct source_file *file, struct buffer *text)
{
	uint32_t previous = 0;
	if (*file->problem)
		buffer_printf(out, "%*s no source: %s\n", 2 * REPORT_SHARE_WIDTH, "",
			      file->problem);
	VECTOR_FOR_EACH(line, &listing->shown_lines) {
		if (previous && line->number > previous + 1 && !*file->problem)
			buffer_printf(out, "%*s%6s\n", 2 * REPORT_SHARE_WIDTH, "", "...");
		previous = line->number;
		append_optional_share(out, listing->run, line->totals.self);
		append_optional_share(out, listing->run, line->totals.total);
		if (line->number)
			buffer_printf(out, "%6u", line->number);
		else
			buffer_printf(out, "%6s  (no line number)", "?");
		if (has_line(file, line->number)) {
			get_source_text(text, file, line->number);
			buffer_puts(out, text->size ? "  " : "");
			append_source_text(out, buffer_get_text(text));
		} else if (line->number && !*file->problem) {
			buffer_puts(out, "  (past the end of the file)");
		}
		buffer_puts(out, "\n");
	}
}

static void write_lines_json(struct json_writer *writer, const struct listing *listing,
			     const struct source_file *file, struct buffer *text)
{
	json_begin_array(writer, "lines");
	VECTOR_FOR_EACH(line, &listing->shown_lines) {
		json_begin_object(writer, nullptr);
		json_write_integer(writer, "line", line->number);
		report_write_totals_json(writer, line->totals);
		if (has_line(file, line->number)) {
			get_source_text(text, file, line->number);
			json_write_text(writer, "source", buffer_get_text(text));
		} else {
			json_write_null(writer, "source");
		}
		json_end_object(writer);
	}
	json_end_array(writer);
}

/* Writes text if `writer` is nullptr. */
static void write_function(struct buffer *out, struct json_writer *writer, struct listing *listing,
			   const struct function_row *row)
{
	struct listed_function *function = &listing->functions.items[row->function];
	const struct source_file *file = &listing->sources.files.items[function->source];
	struct buffer text = {};
	choose_lines(listing, function);
	if (writer) {
		json_break_line(writer);
		json_begin_object(writer, nullptr);
		report_write_function_json(writer, function->location);
		report_write_totals_json(writer, row->totals);
		write_lines_json(writer, listing, file, &text);
		json_end_object(writer);
	} else {
		buffer_puts(out, "\n");
		report_append_row(out, listing->run, row->totals, function->location);
		write_lines_text(out, listing, file, &text);
	}
	out->failed |= text.failed || vector_has_failed(&listing->shown_lines);
	buffer_free(&text);
}

static void write_functions(struct buffer *out, struct listing *listing,
			    const struct options *options)
{
	const struct function_table *table = &listing->table;
	size_t count = report_limit_rows(options, table->row_count, REPORT_ROW_COUNT);
	if (options->json) {
		struct json_writer writer = report_begin_json(out, listing->run, "functions");
		for (size_t i = 0; i < count; i++)
			write_function(out, &writer, listing, &table->rows[i]);
		report_end_json(&writer);
		return;
	}
	report_append_total(out, listing->run, append_printable);
	buffer_puts(out, "\n");
	report_append_heading(out, "function and source");
	for (size_t i = 0; i < count; i++)
		write_function(out, nullptr, listing, &table->rows[i]);
	if (count < table->row_count)
		buffer_printf(out, "\nand %zu more; --rows shows them\n", table->row_count - count);
}

static int write_listing(struct buffer *out, struct run *run, const struct options *options,
			 struct error *error)
{
	struct listing listing = { run };
	int err = collect_functions(&listing, options->pattern, error);
	if (!err)
		err = sources_load(&listing.sources, run, options, error);
	if (!err)
		write_functions(out, &listing, options);
	VECTOR_FOR_EACH(function, &listing.functions)
		vector_free(&function->lines);
	vector_free(&listing.functions);
	vector_free(&listing.shown_lines);
	row_set_free(&listing.keys);
	sources_free(&listing.sources);
	return err;
}

int list_run(const struct options *options)
{
	struct options effective_options = *options;
	effective_options.by = BY_LINE;
	return report_on_run(&effective_options, write_listing);
}
