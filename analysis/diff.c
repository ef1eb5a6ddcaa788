/* `stackpipe diff`: what grew and shrank between two sets of runs, and whether to fail for it. */
#include "analysis/diff.h"

#include <stdlib.h>

#include "analysis/diff_graph.h"
#include "analysis/diff_report.h"
#include "analysis/loader.h"
#include "analysis/markdown.h"
#include "base/log.h"
#include "supervisor/batch/output_set.h"

/* For the verdict of a report that has no --fail-above, in percent. */
static constexpr double DEFAULT_THRESHOLD = 5;

static int check_usage(const struct options *options)
{
	if (!options->base_count || options->base_count == vector_get_count(&options->inputs))
		return report_usage_error("name the base runs, then --against, then the new runs");
	if (options->fail_inconclusive && !options->fail_above.is_set)
		return report_usage_error("--fail-inconclusive needs --fail-above");
	uint32_t output_count = vector_get_count(&options->output_files);
	if (output_count > 1 ||
	    (output_count &&
	     !text_ends_with(text_from_string(options->output_files.items[0]), TEXT(".html"))))
		return report_usage_error("-o takes one .html file");
	return EXIT_OK;
}

/* Returns an exit status. */
static int choose_basis(struct comparison *comparison, const struct options *options)
{
	uint32_t run_count = comparison_get_run_count(comparison);
	struct error error = {};
	comparison->basis = options->per;
	if (options->per != BASIS_AUTO)
		return EXIT_OK;
	if (basis_choose_default(comparison->runs, run_count, &comparison->basis, &error))
		return report_exit_status(&error);

	const struct run *benchmark = basis_find_timed_benchmark(comparison->runs, run_count);
	if (benchmark && options->fail_above.is_set)
		return report_usage_error(
			"%s is a Go benchmark, which by default runs for a fixed time, so a slowdown leaves its total unchanged. Record every run with the same -benchtime=Nx and add --per run, or give each run its N with convert --iterations",
			benchmark->name);
	return EXIT_OK;
}

/* Returns an exit status. */
static int write_graph(const struct comparison *comparison, const char *path)
{
	struct buffer page = {};
	struct error error = {};
	if (diff_encode_graph(comparison, &page, &error))
		log_line("cannot write %s: %s", path, error.message);
	else if (write_output_file(path, buffer_get_text(&page), &error))
		log_line("%s", error.message);
	buffer_free(&page);
	return error.code ? EXIT_FAILED : EXIT_OK;
}

static int print_comparison(const struct comparison *comparison, const struct options *options,
			    struct error *error)
{
	struct buffer text = {};
	size_t row_count =
		report_limit_rows(options, comparison->change_count - 1,
				  options->markdown ? MARKDOWN_ROW_COUNT : REPORT_ROW_COUNT);
	if (options->markdown)
		diff_write_markdown(&text, comparison, row_count);
	else
		(options->json ? diff_write_json : diff_write_text)(&text, comparison, row_count);
	return report_print(&text, error);
}

/* Returns an exit status. */
static int apply_gate(const struct comparison *comparison, const struct options *options)
{
	enum verdict verdict = comparison->worst->verdict;
	if (!options->fail_above.is_set || verdict == VERDICT_PASS)
		return EXIT_OK;
	bool fails = verdict == VERDICT_REGRESSION || options->fail_inconclusive;
	struct buffer message = {};
	diff_append_verdict(&message, comparison);
	if (fails || !options->quiet)
		log_line("%.*s", (int)message.size, buffer_get_text(&message).data);
	buffer_free(&message);
	return fails ? EXIT_EXCEEDED : EXIT_OK;
}

/* Returns an exit status. */
static int compare_runs(const struct run *runs, const uint32_t run_counts[static SIDE_COUNT],
			const struct options *options)
{
	struct comparison comparison = {
		.runs = runs,
		.run_counts = { run_counts[SIDE_BASE], run_counts[SIDE_NEW] },
		.threshold =
			options->fail_above.is_set ? options->fail_above.value : DEFAULT_THRESHOLD,
	};
	int status = choose_basis(&comparison, options);
	if (status)
		return status;
	struct error error = {};
	if (comparison_compute(&comparison, &error) ||
	    print_comparison(&comparison, options, &error))
		status = report_exit_status(&error);
	else if (vector_get_count(&options->output_files))
		status = write_graph(&comparison, options->output_files.items[0]);
	if (!status)
		status = apply_gate(&comparison, options);
	comparison_free(&comparison);
	return status;
}

int diff_run(const struct options *options)
{
	int status = check_usage(options);
	if (status)
		return status;
	uint32_t run_count = vector_get_count(&options->inputs);
	struct run *runs = calloc(run_count, sizeof(*runs));
	if (!runs)
		return report_out_of_memory();
	uint32_t run_counts[SIDE_COUNT];
	status = load_sides(options, runs, run_counts);
	if (!status)
		status = compare_runs(runs, run_counts, options);
	for (uint32_t i = 0; i < run_count; i++)
		run_free(&runs[i]);
	free(runs);
	return status;
}
