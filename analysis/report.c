#include "analysis/report.h"

#include <math.h>
#include <stdio.h>

#include "base/log.h"

struct short_text report_format_amount(double amount, enum dimension dimension)
{
	static const char *const times[] = { "ns", "us", "ms", "s", nullptr };
	static const char *const sizes[] = { "B", "kB", "MB", "GB", "TB", nullptr };
	static const char *const counts[] = { "", nullptr };
	const char *const *unit = dimension == TIME_DIMENSION	? times
				  : dimension == SIZE_DIMENSION ? sizes
								: counts;
	for (; fabs(amount) >= 999.5 && unit[1]; unit++)
		amount /= 1000;

	struct short_text result = { "0" };
	int decimals = amount == floor(amount) && !**unit
			       ? 0
			       : (fabs(amount) < 99.95) + (fabs(amount) < 9.995);
	if (amount != 0)
		snprintf(result.text, sizeof(result.text), "%.*f%s%s", decimals, amount,
			 **unit ? " " : "", *unit);
	return result;
}

void report_append_function(struct buffer *out, struct function_location function)
{
	append_printable(out, function.name);
	if (!function.file.size)
		return;
	buffer_puts(out, "  ");
	append_printable(out, function.file);
	if (function.line)
		buffer_printf(out, ":%u", function.line);
}

void report_write_function_json(struct json_writer *writer, struct function_location function)
{
	json_write_text(writer, "name", function.name);
	json_write_text(writer, "file", function.file);
	json_write_integer(writer, "line", function.line);
}

struct short_text report_format_value(const struct run *run, int64_t value)
{
	return report_format_amount((double)value * run->plain.factor,
				    unit_get_size(text_from_string(run->unit)).dimension);
}

double report_get_percent(const struct run *run, int64_t value)
{
	return 100 * (double)value / (double)MAX(run->magnitude, 1);
}

struct function_location report_get_location(const struct run *run, uint32_t function)
{
	return (struct function_location){ call_tree_get_name(&run->tree, function),
					   call_tree_get_file(&run->tree, function),
					   call_tree_get_line(&run->tree, function) };
}

void report_append_total(struct buffer *out, const struct run *run, append_escaped_fn *append_name)
{
	buffer_printf(out, "%s of ", report_format_value(run, run->total).text);
	append_name(out, text_from_string(run->type));
	buffer_puts(out, " in all");
	if (run->magnitude != run->total)
		buffer_printf(out, "; shares are of %s, the sum of absolute values",
			      report_format_value(run, run->magnitude).text);
}

void report_append_share(struct buffer *out, const struct run *run, int64_t value)
{
	buffer_printf(out, "%10s %5.1f%% ", report_format_value(run, value).text,
		      report_get_percent(run, value));
}

void report_append_heading(struct buffer *out, const char *last_column)
{
	buffer_printf(out, "%10s %6s %10s %6s  %s\n", "self", "", "total", "", last_column);
}

void report_append_row(struct buffer *out, const struct run *run, struct function_totals totals,
		       struct function_location function)
{
	report_append_share(out, run, totals.self);
	report_append_share(out, run, totals.total);
	buffer_puts(out, " ");
	report_append_function(out, function);
	buffer_puts(out, "\n");
}

void report_write_totals_json(struct json_writer *writer, struct function_totals totals)
{
	json_write_integer(writer, "self", totals.self);
	json_write_integer(writer, "total", totals.total);
}

struct json_writer report_begin_json(struct buffer *out, const struct run *run, const char *key)
{
	struct json_writer writer = { out };
	json_begin_object(&writer, nullptr);
	json_write_string(&writer, "type", run->type);
	json_write_string(&writer, "unit", run->unit);
	json_write_integer(&writer, "total", run->total);
	json_write_integer(&writer, "magnitude", run->magnitude);
	json_begin_array(&writer, key);
	return writer;
}

void report_end_json(struct json_writer *writer)
{
	json_end_array(writer);
	json_end_object(writer);
	buffer_puts(writer->out, "\n");
}

size_t report_limit_rows(const struct options *options, size_t row_count, size_t default_count)
{
	if (options->rows)
		return MIN(row_count, options->rows);
	return options->json ? row_count : MIN(row_count, default_count);
}

int report_print(struct buffer *text, struct error *error)
{
	int err = 0;
	if (text->failed)
		err = error_set_no_memory(error);
	else if ((fwrite(text->data, 1, text->size, stdout) < text->size || fflush(stdout)) &&
		 errno != EPIPE)
		err = error_set(error, errno, "cannot write stdout: %s", strerror(errno));
	buffer_free(text);
	return err;
}

int report_exit_status(const struct error *error)
{
	if (!error->code)
		return EXIT_OK;
	log_line("%s", error->message);
	return EXIT_FAILED;
}
