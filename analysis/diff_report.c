#include "analysis/diff_report.h"

#include <math.h>

#include "analysis/markdown.h"

/* Markdown leaves out the changes below this part of the threshold. */
static constexpr double MIN_LISTED_FRACTION = 0.1;

static const struct {
	const char *name;
	char marker; /* after a row's change */
} verdicts[] = {
	[VERDICT_PASS] = { "pass", ' ' },
	[VERDICT_INCONCLUSIVE] = { "inconclusive", '?' },
	[VERDICT_REGRESSION] = { "regression", '!' },
};

static const char *const side_names[] = { [SIDE_BASE] = "base", [SIDE_NEW] = "new" };

const char *diff_get_unit(const struct comparison *comparison)
{
	return comparison->basis == BASIS_TOTAL ? "percent" : comparison->unit;
}

static void append_reason(struct buffer *out, const struct comparison *comparison,
			  append_escaped_fn *append_name)
{
	const struct change *worst = comparison->worst;
	if (worst->verdict == VERDICT_PASS) {
		buffer_printf(out, "nothing grew by more than %g%% of the base total",
			      comparison->threshold);
		return;
	}
	if (worst->function)
		append_name(out, comparison->matching.functions.items[worst->function].name);
	else
		buffer_puts(out, "the total");
	buffer_printf(out, " grew by %.1f%% of the base total, which is above %g%%", worst->percent,
		      comparison->threshold);
	if (worst->verdict == VERDICT_INCONCLUSIVE)
		buffer_printf(out, ", but noise could explain it; %s %u runs a side would decide",
			      worst->runs_needed < MAX_RUNS_NEEDED ? "about" : "no fewer than",
			      worst->runs_needed);
}

void diff_append_verdict(struct buffer *out, const struct comparison *comparison)
{
	buffer_printf(out, "%s: ", verdicts[comparison->worst->verdict].name);
	append_reason(out, comparison, append_printable);
}

static struct short_text format_amount(const struct comparison *comparison, double amount)
{
	return report_format_amount(
		amount, unit_get_size(text_from_string(diff_get_unit(comparison))).dimension);
}

static void write_row(struct buffer *out, const struct comparison *comparison,
		      const struct change *change)
{
	buffer_printf(out, "%+7.1f%%%c", change->percent, verdicts[change->verdict].marker);
	for (const struct side_statistics *side = change->sides; side < change->sides + SIDE_COUNT;
	     side++) {
		buffer_printf(out, " %10s", format_amount(comparison, side->mean).text);
		if (side->run_count > 1)
			buffer_printf(
				out, " ± %-8s",
				format_amount(comparison, statistics_get_deviation(side)).text);
	}
	buffer_puts(out, "  ");
	report_append_function(out, comparison->matching.functions.items[change->function]);
	buffer_puts(out, "\n");
}

static void append_basis(struct buffer *out, const struct comparison *comparison,
			 append_escaped_fn *append_name)
{
	uint32_t base_count = comparison->run_counts[SIDE_BASE];
	append_name(out, text_from_string(comparison->runs->type));
	if (comparison->basis == BASIS_TOTAL)
		buffer_puts(out, ", self, in percent of each run's total");
	else
		buffer_printf(out, ", self, per %s", basis_get_name(comparison->basis));
	buffer_printf(out, ": %u run%s against %u.", base_count, get_plural_suffix(base_count),
		      comparison->run_counts[SIDE_NEW]);
}

void diff_append_basis(struct buffer *out, const struct comparison *comparison)
{
	append_basis(out, comparison, append_printable);
}

static void append_noise_note(struct buffer *out, const struct comparison *comparison)
{
	if (MAX(comparison->run_counts[SIDE_BASE], comparison->run_counts[SIDE_NEW]) > 1)
		buffer_puts(out, " Means ± standard deviations.\n");
	else
		buffer_printf(out,
			      " With one run a side the noise is unknown, and %g%% is assumed.\n",
			      100 * ASSUMED_NOISE);
}

static void write_heading(struct buffer *out, const struct comparison *comparison)
{
	uint32_t base_count = comparison->run_counts[SIDE_BASE],
		 new_count = comparison->run_counts[SIDE_NEW];
	diff_append_basis(out, comparison);
	append_noise_note(out, comparison);
	buffer_printf(out, "%8s  %10s%*s %10s%*s  function\n", "change", "base",
		      base_count > 1 ? 11 : 0, "", "new", new_count > 1 ? 11 : 0, "");
}

void diff_write_text(struct buffer *out, const struct comparison *comparison, size_t row_count)
{
	write_heading(out, comparison);
	for (size_t i = 0; i <= row_count; i++)
		write_row(out, comparison, &comparison->changes[i]);
	diff_append_verdict(out, comparison);
	buffer_puts(out, "\n");
}

static void write_markdown_row(struct buffer *out, const struct comparison *comparison,
			       const struct change *change)
{
	buffer_printf(out, "| %+.1f%% | %s", change->percent,
		      change->verdict == VERDICT_PASS ? "" : verdicts[change->verdict].name);
	for (const struct side_statistics *side = change->sides; side < change->sides + SIDE_COUNT;
	     side++) {
		buffer_printf(out, " | %s", format_amount(comparison, side->mean).text);
		if (side->run_count > 1)
			buffer_printf(
				out, " ± %s",
				format_amount(comparison, statistics_get_deviation(side)).text);
	}
	buffer_puts(out, " | ");
	if (change->function)
		markdown_append_function_cell(
			out, comparison->matching.functions.items[change->function]);
	else
		buffer_puts(out, "**total**");
	buffer_puts(out, " |\n");
}

void diff_write_markdown(struct buffer *out, const struct comparison *comparison, size_t row_count)
{
	buffer_printf(out, "**%s**: ", verdicts[comparison->worst->verdict].name);
	append_reason(out, comparison, markdown_append_code);
	buffer_puts(out,
		    ".\n\n| change | verdict | base | new | function |\n|--:|---|--:|--:|---|\n");
	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];
		bool is_large = fabs(change->percent) > MIN_LISTED_FRACTION * comparison->threshold;
		if (!i || change == comparison->worst || (i <= row_count && is_large))
			write_markdown_row(out, comparison, change);
	}
	buffer_puts(out, "\n");
	append_basis(out, comparison, markdown_append_code);
	append_noise_note(out, comparison);
}

static void write_verdict_json(struct json_writer *writer, const struct change *change)
{
	json_write_string(writer, "verdict", verdicts[change->verdict].name);
	if (change->verdict == VERDICT_INCONCLUSIVE)
		json_write_integer(writer, "runs_needed", change->runs_needed);
}

static void write_change_json(struct json_writer *writer, const struct change *change)
{
	for (int side = SIDE_BASE; side < SIDE_COUNT; side++) {
		json_begin_object(writer, side_names[side]);
		json_write_double(writer, "mean", change->sides[side].mean);
		json_write_double(writer, "spread", statistics_get_deviation(&change->sides[side]));
		json_end_object(writer);
	}
	json_write_double(writer, "percent", change->percent);
	write_verdict_json(writer, change);
}

void diff_write_json(struct buffer *out, const struct comparison *comparison, size_t row_count)
{
	struct json_writer writer = { out };
	json_begin_object(&writer, nullptr);
	write_verdict_json(&writer, comparison->worst);
	json_write_double(&writer, "threshold", comparison->threshold);
	json_write_string(&writer, "type", comparison->runs->type);
	json_write_string(&writer, "unit", diff_get_unit(comparison));
	json_write_string(&writer, "per", basis_get_name(comparison->basis));
	json_begin_object(&writer, "runs");
	for (int side = SIDE_BASE; side < SIDE_COUNT; side++)
		json_write_integer(&writer, side_names[side], comparison->run_counts[side]);
	json_end_object(&writer);
	json_begin_object(&writer, "total");
	write_change_json(&writer, comparison->changes);
	json_end_object(&writer);

	json_begin_array(&writer, "functions");
	for (const struct change *change = comparison->changes + 1; row_count--; change++) {
		json_break_line(&writer);
		json_begin_object(&writer, nullptr);
		report_write_function_json(&writer,
					   comparison->matching.functions.items[change->function]);
		write_change_json(&writer, change);
		json_end_object(&writer);
	}
	json_end_array(&writer);
	json_end_object(&writer);
	buffer_puts(out, "\n");
}
