/* The formatting that all reports share. */
#pragma once

#include "analysis/run.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/values.h"
#include "profile/units.h"
#include "supervisor/options.h"

static constexpr size_t REPORT_ROW_COUNT = 20;
static constexpr int REPORT_SHARE_WIDTH = 18; /* of what report_append_share() appends */

/* Appends text from a profile so that it cannot act as markup or as a terminal command. */
typedef void append_escaped_fn(struct buffer *out, text_t text);

struct function_location {
	text_t name, file;
	uint32_t line; /* 0 if unknown */
};

/* `amount` is in nanoseconds, bytes or counts. */
struct short_text report_format_amount(double amount, enum dimension dimension);

struct short_text report_format_value(const struct run *run, int64_t value);
double report_get_percent(const struct run *run, int64_t value);
struct function_location report_get_location(const struct run *run, uint32_t function);

/* Appends the run's total and its sample type, without a newline. */
void report_append_total(struct buffer *out, const struct run *run, append_escaped_fn *append_name);

/* Appends `value` and its percentage of the run. */
void report_append_share(struct buffer *out, const struct run *run, int64_t value);

/* Each appends one line of a table of self and total values. */
void report_append_heading(struct buffer *out, const char *last_column);
void report_append_row(struct buffer *out, const struct run *run, struct function_totals totals,
		       struct function_location function);

/* Appends "NAME  FILE:LINE", with control characters escaped. */
void report_append_function(struct buffer *out, struct function_location function);

/* Writes the members `name`, `file` and `line`. */
void report_write_function_json(struct json_writer *writer, struct function_location function);

void report_write_totals_json(struct json_writer *writer, struct function_totals totals);

/* Opens the report's object, writes the run's type and sums, and opens the array `key`. */
struct json_writer report_begin_json(struct buffer *out, const struct run *run, const char *key);
void report_end_json(struct json_writer *writer);

/* Returns how many of `row_count` rows to show. JSON has no `default_count`. */
size_t report_limit_rows(const struct options *options, size_t row_count, size_t default_count);

/* Writes `text` to stdout, and frees it. A closed pipe is no error. */
[[nodiscard]] int report_print(struct buffer *text, struct error *error);

/* Logs `error` if it is set, and returns the command's exit status. */
int report_exit_status(const struct error *error);
