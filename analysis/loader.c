#include "analysis/loader.h"

#include "analysis/report.h"
#include "base/log.h"
#include "storage/layout.h"
#include "supervisor/batch/batch.h"

struct single_report {
	const struct options *options;
	profile_report_fn *write_profile_report; /* or nullptr, to fill `run` */
	struct run run;
	struct buffer text;
};

static int on_merged_profile(void *user, uint32_t, const struct stackpipe_profile *profile, int,
			     struct error *error)
{
	struct single_report *report = user;
	return report->write_profile_report
		       ? report->write_profile_report(&report->text, profile, report->options,
						      error)
		       : run_initialize(&report->run, profile, nullptr, report->options->by, error);
}

static int merge_inputs(struct single_report *report)
{
	if (!vector_get_count(&report->options->inputs))
		return report_missing_input();
	struct inputs inputs = {};
	struct error error = {};
	int status = inputs_expand(&inputs, report->options, &error)
			     ? report_exit_status(&error)
			     : batch_run(&(struct batch_plan){
				       .options = report->options,
				       .inputs = &inputs,
				       .groups = &(struct batch_group){ inputs_get_count(&inputs) },
				       .group_count = 1,
				       .on_profile = on_merged_profile,
				       .user = report });
	inputs_free(&inputs);
	return status;
}

static int print_single_report(struct single_report *report, run_report_fn *write_run_report)
{
	struct error error = {};
	int status = merge_inputs(report);
	if (!status && ((write_run_report &&
			 write_run_report(&report->text, &report->run, report->options, &error)) ||
			report_print(&report->text, &error)))
		status = report_exit_status(&error);
	buffer_free(&report->text);
	run_free(&report->run);
	return status;
}

int report_on_profile(const struct options *options, profile_report_fn *write_report)
{
	return print_single_report(&(struct single_report){ options, write_report }, nullptr);
}

int report_on_run(const struct options *options, run_report_fn *write_report)
{
	return print_single_report(&(struct single_report){ options }, write_report);
}

/* Each argument that has input files is one group of the batch. */
struct side_loader {
	struct run *runs; /* by group */
	struct batch_group *groups;
	struct error *selection_errors;
	uint32_t group_count, base_group_count;
	const char *type;
};

static int on_run_profile(void *user, uint32_t group, const struct stackpipe_profile *profile, int,
			  struct error *error)
{
	struct side_loader *loader = user;
	struct error cause = {};
	struct run *run = &loader->runs[group];
	int err = run_initialize(run, profile, loader->type, BY_FUNCTION, &cause);
	if (!loader->type)
		loader->type = run->type;
	return err ? error_set_path(error, -err, "", run->name, cause.message) : 0;
}

static void group_by_argument(struct side_loader *loader, const struct inputs *inputs,
			      const struct options *options)
{
	for (uint32_t i = 0; i < inputs_get_count(inputs); i++) {
		const struct input_file *file = inputs_get_file(inputs, i);
		if (!i || file->argument != inputs_get_file(inputs, i - 1)->argument) {
			loader->runs[loader->group_count++] =
				(struct run){ options->inputs.items[file->argument],
					      .is_stored = true };
			loader->base_group_count += !options_is_new_side(options, file->argument);
		}
		loader->groups[loader->group_count - 1].end = i + 1;
		loader->runs[loader->group_count - 1].is_stored &=
			layout_get_extension(basename(file->path)) != nullptr;
	}
}

/* Moves the runs that received a profile to the front. Returns an exit status. */
static int keep_selected_runs(const struct side_loader *loader,
			      uint32_t run_counts[static SIDE_COUNT])
{
	uint32_t kept_count = 0;
	for (uint32_t group = 0; group < loader->group_count; group++) {
		struct run run = loader->runs[group];
		loader->runs[group] = (struct run){};
		if (!run.type)
			continue;
		run.selection_error = loader->selection_errors[group];
		loader->runs[kept_count++] = run;
		run_counts[group < loader->base_group_count ? SIDE_BASE : SIDE_NEW]++;
	}
	if (run_counts[SIDE_BASE] && run_counts[SIDE_NEW])
		return EXIT_OK;
	/* The error of a side's last group lists what all of its groups had. */
	uint32_t end = run_counts[SIDE_BASE] ? loader->group_count : loader->base_group_count;
	log_line("the %s side: %s", run_counts[SIDE_BASE] ? "new" : "base",
		 loader->selection_errors[end - 1].message);
	return EXIT_FAILED;
}

static int load_groups(struct inputs *inputs, const struct options *options, struct run *runs,
		       uint32_t run_counts[static SIDE_COUNT])
{
	uint32_t argument_count = vector_get_count(&options->inputs);
	struct side_loader loader = {
		runs,
		ARENA_NEW(&inputs->arena, struct batch_group, argument_count),
		ARENA_NEW(&inputs->arena, struct error, argument_count),
	};
	if (!loader.groups || !loader.selection_errors)
		return report_out_of_memory();
	group_by_argument(&loader, inputs, options);
	int status = batch_run(&(struct batch_plan){ .options = options,
						     .inputs = inputs,
						     .groups = loader.groups,
						     .group_count = loader.group_count,
						     .selection_errors = loader.selection_errors,
						     .on_profile = on_run_profile,
						     .user = &loader });
	return status ? status : keep_selected_runs(&loader, run_counts);
}

int load_sides(const struct options *options, struct run *runs,
	       uint32_t run_counts[static SIDE_COUNT])
{
	struct inputs inputs = {};
	struct error error = {};
	run_counts[SIDE_BASE] = run_counts[SIDE_NEW] = 0;
	int status = inputs_expand(&inputs, options, &error)
			     ? report_exit_status(&error)
			     : load_groups(&inputs, options, runs, run_counts);
	inputs_free(&inputs);
	return status;
}
