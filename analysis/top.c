/* `stackpipe top`: self and total values by function, line or file. */
#include "analysis/top.h"

#include "analysis/function_table.h"
#include "analysis/loader.h"
#include "analysis/markdown.h"
#include "analysis/report.h"

static const struct {
	const char *heading, *json_key;
} granularities[] = {
	[BY_FUNCTION] = { "function", "functions" },
	[BY_LINE] = { "line", "lines" },
	[BY_FILE] = { "file", "files" },
};

struct top_report {
	const struct run *run;
	enum granularity by;
	const struct function_row *rows, *end;
};

static struct function_location get_location(const struct top_report *report,
					     const struct function_row *row)
{
	struct function_location location = report_get_location(report->run, row->function);
	if (report->by == BY_FILE)
		return (struct function_location){ location.name, TEXT("") };
	if (report->by == BY_LINE)
		location.line = call_tree_get_sampled_line(&report->run->tree, row->function);
	return location;
}

static void write_text(struct buffer *out, const struct top_report *report)
{
	report_append_total(out, report->run, append_printable);
	buffer_puts(out, "\n");
	report_append_heading(out, granularities[report->by].heading);
	for (const struct function_row *row = report->rows; row < report->end; row++)
		report_append_row(out, report->run, row->totals, get_location(report, row));
}

static void write_markdown(struct buffer *out, const struct top_report *report)
{
	const struct run *run = report->run;
	report_append_total(out, run, markdown_append_code);
	buffer_printf(out, "\n\n| self | %% | total | %% | %s |\n|--:|--:|--:|--:|---|\n",
		      granularities[report->by].heading);
	for (const struct function_row *row = report->rows; row < report->end; row++) {
		buffer_printf(out, "| %s | %.1f%% | %s | %.1f%% | ",
			      report_format_value(run, row->totals.self).text,
			      report_get_percent(run, row->totals.self),
			      report_format_value(run, row->totals.total).text,
			      report_get_percent(run, row->totals.total));
		markdown_append_function_cell(out, get_location(report, row));
		buffer_puts(out, " |\n");
	}
}

static void write_json(struct buffer *out, const struct top_report *report)
{
	struct json_writer writer =
		report_begin_json(out, report->run, granularities[report->by].json_key);
	for (const struct function_row *row = report->rows; row < report->end; row++) {
		json_break_line(&writer);
		json_begin_object(&writer, nullptr);
		if (report->by == BY_FILE)
			json_write_text(&writer, "file",
					call_tree_get_file(&report->run->tree, row->function));
		else
			report_write_function_json(&writer, get_location(report, row));
		report_write_totals_json(&writer, row->totals);
		json_end_object(&writer);
	}
	report_end_json(&writer);
}

static int write_top(struct buffer *out, struct run *run, const struct options *options,
		     struct error *error)
{
	struct function_table table;
	if (function_table_build(&table, run, run_sum_by_function(run),
				 call_tree_get_function_count(&run->tree), options->sort, error))
		return error->code;
	size_t row_count =
		report_limit_rows(options, table.row_count,
				  options->markdown ? MARKDOWN_ROW_COUNT : REPORT_ROW_COUNT);
	struct top_report report = { run, options->by, table.rows, table.rows + row_count };
	if (options->markdown)
		write_markdown(out, &report);
	else
		(options->json ? write_json : write_text)(out, &report);
	return 0;
}

int top_run(const struct options *options)
{
	return report_on_run(options, write_top);
}
