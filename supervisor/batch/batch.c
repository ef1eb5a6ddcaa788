#include "supervisor/batch/batch.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/values.h"
#include "profile/memfd.h"
#include "storage/layout.h"
#include "supervisor/batch/merge_workers.h"
#include "supervisor/batch/progress.h"
#include "supervisor/batch/reader_process.h"

static constexpr uint32_t MAX_OUTPUT_SETS = 4;
static constexpr uint32_t NO_INPUT = UINT32_MAX;

enum batch_state {
	BATCH_OK,
	BATCH_PARTLY_FAILED, /* some group has failed, and the others continue */
	BATCH_ABORTED,
};

/* A job that was sent to the normalizer and has not been reported on. */
struct pending_job {
	uint64_t release_position; /* the ring's position after its part, or 0 if it has none */
	uint32_t input;		   /* that it completes, or NO_INPUT */
	uint32_t group;
	bool emits;
};

struct batch {
	const struct batch_plan *plan;
	struct loop loop;
	struct pipeline pipeline;
	struct summary summary;
	struct progress progress;
	enum batch_state state;
	struct error selection_error; /* of the last group that the selection left out */

	struct reader_process reader;
	bool *is_readable;
	uint32_t read_count; /* inputs that the reader has reported on */

	struct merge_workers merge_workers;
	uint32_t next_merge_worker;

	uint32_t next_input, next_group;
	uint32_t first_group_input; /* the first input that was sent, or NO_INPUT */
	struct pending_job pending_jobs[MAX_QUEUED_JOBS];
	uint64_t sent_count, done_count;
	struct output_set output_sets[MAX_OUTPUT_SETS]; /* by serial */
	bool is_output_set_finished[MAX_OUTPUT_SETS];
	uint64_t emitted_count, finished_count;
	uint64_t total_bytes, finished_bytes;
};

PRINTF(2) static void abort_batch(struct batch *batch, const char *format, ...)
{
	char message[2 * KIB];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	progress_hide(&batch->progress);
	if (batch->state != BATCH_ABORTED)
		log_line("%s", message);
	batch->state = BATCH_ABORTED;
}

/* Aborts the batch unless its groups are independent. The caller has logged the cause. */
static void fail_group(struct batch *batch)
{
	if (batch->state != BATCH_ABORTED)
		batch->state =
			batch->plan->has_independent_groups ? BATCH_PARTLY_FAILED : BATCH_ABORTED;
}

static void report_group_error(struct batch *batch, const struct error *error)
{
	progress_hide(&batch->progress);
	log_line("%s", error->message);
	fail_group(batch);
}

static const struct input_file *get_input_file(const struct batch *batch, uint32_t input)
{
	return inputs_get_file(batch->plan->inputs, input);
}

static uint32_t get_group_start(const struct batch *batch, uint32_t group)
{
	return group ? batch->plan->groups[group - 1].end : 0;
}

static bool is_merge(const struct batch *batch, uint32_t group)
{
	return batch->plan->groups[group].end - get_group_start(batch, group) > 1;
}

/* Attaches `*fd` unless it is negative, and closes it. */
static void send_job(struct batch *batch, struct job_request *job, struct pending_job pending,
		     int *fd)
{
	pending.group = batch->next_group;
	job->output_spec.outputs = pipeline_list_outputs(&batch->pipeline);
	job->iterations = (int64_t)batch->plan->options->iterations;
	job->is_new_side = options_is_new_side(
		batch->plan->options,
		get_input_file(batch, get_group_start(batch, pending.group))->argument);
	job->is_time_selected =
		pending.input != NO_INPUT &&
		layout_get_extension(basename(get_input_file(batch, pending.input)->path));
	job->allows_no_match = batch->plan->selection_errors;
	job->returns_memfd = batch->plan->on_profile;
	job->output_spec.output_limit = MAX_OUTPUT_BYTES;
	job->output_spec.serial = batch->emitted_count;
	batch->emitted_count += pending.emits;
	batch->pending_jobs[batch->sent_count++ % MAX_QUEUED_JOBS] = pending;
	pipeline_send(&batch->pipeline, job, *fd);
	close_fd(fd);
}

static void end_group(struct batch *batch)
{
	if (batch->first_group_input == NO_INPUT && !batch->plan->has_independent_groups)
		abort_batch(batch, "%s: no file there is a profile",
			    batch->plan->options->inputs
				    .items[get_input_file(batch, batch->next_input - 1)->argument]);
	else if (is_merge(batch, batch->next_group))
		send_job(batch, &(struct job_request){ .action = JOB_FINISH },
			 (struct pending_job){ .input = NO_INPUT, .emits = true },
			 &batch->reader.ring_fd);
	batch->first_group_input = NO_INPUT;
	batch->next_group++;
}

/* Returns false until the worker has finished and every profile id before its range is known. */
static bool consume_worker_range(struct batch *batch, struct merge_worker *merge_worker)
{
	if (merge_worker->state == MERGE_WORKER_RUNNING || batch->pipeline.queued)
		return false;
	batch->next_merge_worker++;
	if (batch->summary.tally.depends_on_order ||
	    !merge_worker_accept_result(merge_worker, &batch->summary.ids)) {
		reader_request_range(&batch->reader, merge_worker->start, merge_worker->end);
		return true;
	}
	summary_add_tally(&batch->summary, &merge_worker->tally);
	batch->first_group_input = MIN(batch->first_group_input, merge_worker->start);
	batch->next_input = batch->read_count = merge_worker->end;
	send_job(batch, &(struct job_request){ .action = JOB_MERGE_MEMFD },
		 (struct pending_job){ .input = merge_worker->start }, &merge_worker->result);
	return true;
}

/* Returns false if nothing more can be sent for now. */
static bool send_next(struct batch *batch)
{
	if (batch->next_input == batch->plan->groups[batch->next_group].end) {
		end_group(batch);
		return true;
	}
	struct merge_worker *merge_worker = &batch->merge_workers.items[batch->next_merge_worker];
	if (batch->next_merge_worker < batch->merge_workers.count &&
	    batch->next_input == merge_worker->start)
		return consume_worker_range(batch, merge_worker);

	bool is_reported = batch->next_input < batch->read_count;
	if (is_reported && !batch->is_readable[batch->next_input]) {
		batch->next_input++;
		return true;
	}

	struct job_request job = { .action = is_merge(batch, batch->next_group) ? JOB_MERGE
										: JOB_NORMALIZE };
	int found = part_peek_header(&batch->reader.ring, &job.part);
	if (found < 0)
		abort_batch(batch, "the reader's ring is corrupt at position %llu",
			    (unsigned long long)batch->reader.ring.position);
	bool is_last = job.part.flags & PART_LAST;
	if (found <= 0 || (is_last && !is_reported))
		return false;

	job.position = batch->reader.ring.position;
	batch->reader.ring.position += job.part.size;
	struct pending_job pending = { batch->reader.ring.position,
				       is_last ? batch->next_input++ : NO_INPUT,
				       .emits = is_last && job.action == JOB_NORMALIZE };
	batch->first_group_input = MIN(batch->first_group_input, pending.input);
	send_job(batch, &job, pending, &batch->reader.ring_fd);
	return true;
}

static void send_ready_jobs(struct batch *batch)
{
	while (batch->state != BATCH_ABORTED && batch->next_group < batch->plan->group_count &&
	       batch->pipeline.queued < MAX_QUEUED_JOBS &&
	       batch->emitted_count - batch->finished_count < MAX_OUTPUT_SETS && send_next(batch))
		continue;
}

static void on_reader(struct watch *control)
{
	struct batch *batch = container_of(control, struct batch, reader.worker.control);
	struct read_result result;
	int received = worker_receive(&batch->reader.worker, &result, sizeof(result));
	if (received < 0) {
		int status = worker_stop(&batch->reader.worker);
		uint32_t input = MIN(batch->read_count, inputs_get_count(batch->plan->inputs) - 1);
		if (status)
			abort_batch(batch, "%s: the reader %s",
				    input_get_name(get_input_file(batch, input)),
				    describe_exit(status));
	}
	if (received <= 0 || batch->state == BATCH_ABORTED)
		return;

	const struct input_file *file = get_input_file(batch, batch->read_count);
	batch->is_readable[batch->read_count++] = !result.error.code;
	if (!result.error.code) {
		batch->summary.tally.unreadable += result.unreadable;
		batch->summary.tally.unreadable_lines += result.unreadable_lines;
		if (result.unreadable_lines || *result.warning) {
			batch->summary.has_warnings = true;
			progress_hide(&batch->progress);
		}
		log_input_warnings(file, &result);
		return;
	}
	progress_hide(&batch->progress);
	batch->finished_bytes += file->size;
	log_input_error(file, &result.error, batch->plan->options->quiet);
	if (!input_is_skippable(file, &result.error)) {
		batch->summary.tally.failed_files++;
		fail_group(batch);
	} else {
		batch->summary.tally.skipped_files++;
	}
}

/* Output sets finish in any order, but their slots are freed in order. */
static void finish_output_set(struct batch *batch, struct output_set *output_set)
{
	output_set_close(output_set);
	batch->is_output_set_finished[output_set - batch->output_sets] = true;
	while (batch->is_output_set_finished[batch->finished_count % MAX_OUTPUT_SETS])
		batch->is_output_set_finished[batch->finished_count++ % MAX_OUTPUT_SETS] = false;
}

/* Does nothing if `output_set` is already open. */
[[nodiscard]] static int open_group(struct batch *batch, struct output_set *output_set,
				    uint32_t group)
{
	const struct batch_plan *plan = batch->plan;
	progress_hide(&batch->progress);
	if (output_set->count)
		return 0;
	return output_set_open(output_set, plan->groups[group].paths,
			       batch->pipeline.outputs->count, plan->has_independent_groups);
}

static void log_job_failure(struct batch *batch, const struct pending_job *pending,
			    const struct error *error)
{
	uint32_t first = get_group_start(batch, pending->group);
	while (first < pending->input && first < batch->read_count - 1 &&
	       !batch->is_readable[first])
		first++;

	progress_hide(&batch->progress);
	if (pending->input == NO_INPUT)
		log_line("cannot merge the inputs: %s", error->message);
	else if (error->code == -EDOM)
		log_line(
			"cannot merge %s with %s%s: %s; --sample-type takes the profiles that have one",
			input_get_name(get_input_file(batch, pending->input)),
			input_get_name(get_input_file(batch, first)),
			pending->input > first + 1 ? " and those between" : "", error->message);
	else
		log_line("%s: %s", input_get_name(get_input_file(batch, pending->input)),
			 error->message);
	batch->summary.tally.failed_files += pending->input != NO_INPUT;
	fail_group(batch);
}

[[nodiscard]] static int call_profile_handler(struct batch *batch, uint32_t group,
					      struct error *error)
{
	struct profile_memfd mapping;
	int memfd = batch->pipeline.profile_memfd, err = profile_memfd_map(&mapping, memfd);
	progress_hide(&batch->progress);
	if (err)
		return error_set(error, -err, "cannot map the merged profile: %s", strerror(-err));
	err = batch->plan->on_profile(batch->plan->user, group, &mapping.profile, memfd, error);
	profile_memfd_unmap(&mapping);
	return err;
}

/* Handles a group in which nothing matched the selection. */
static void handle_no_match(struct batch *batch, const struct pending_job *pending,
			    const struct job_report *report)
{
	const struct batch_plan *plan = batch->plan;
	batch->selection_error = report->selection_error;
	if (plan->selection_errors)
		plan->selection_errors[pending->group] = report->selection_error;
	else if (!plan->has_independent_groups)
		report_group_error(batch, &report->selection_error);
}

static void on_job(struct pipeline *pipeline, const struct job_report *report)
{
	struct batch *batch = container_of(pipeline, struct batch, pipeline);
	const struct pending_job *pending =
		&batch->pending_jobs[batch->done_count++ % MAX_QUEUED_JOBS];
	if (pending->release_position)
		reader_process_release(&batch->reader, pending->release_position);
	if (batch->state == BATCH_ABORTED)
		return;

	if (pending->input != NO_INPUT)
		batch->finished_bytes += get_input_file(batch, pending->input)->size;
	if (report->selection_error.code)
		handle_no_match(batch, pending, report);
	if (report->error.code && report->error.code != report->selection_error.code)
		log_job_failure(batch, pending, &report->error);
	else if (report->action == JOB_MERGE_MEMFD)
		verdicts_add(&batch->summary.verdicts, report, MAX_SCRIPTS);
	else if (pending->input != NO_INPUT)
		summary_add_profile(&batch->summary, report);
	batch->summary.merge_notes |= report->merge_notes;
	if (*report->dropped_types)
		memcpy(batch->summary.dropped_types, report->dropped_types,
		       sizeof(report->dropped_types));
	if (!pending->emits)
		return;

	struct output_set *output_set = &batch->output_sets[report->serial % MAX_OUTPUT_SETS];
	output_set->serial = report->serial;
	struct error error = {};
	if (!report->error.code && batch->plan->on_profile &&
	    call_profile_handler(batch, pending->group, &error))
		report_group_error(batch, &error);
	if (report->error.code || batch->plan->on_profile)
		finish_output_set(batch, output_set);
	else if (open_group(batch, output_set, pending->group) ||
		 output_set_submit(output_set, pipeline))
		abort_batch(batch, "%s", output_set->error.message);
}

static void on_output(struct pipeline *pipeline, uint32_t output,
		      const struct output_report *report)
{
	struct batch *batch = container_of(pipeline, struct batch, pipeline);
	struct output_set *output_set = &batch->output_sets[report->serial % MAX_OUTPUT_SETS];
	if (batch->state == BATCH_ABORTED || batch->loop.signal ||
	    !output_set_add_report(output_set, output, report))
		return;

	if (output_set_commit(output_set))
		report_group_error(batch, &output_set->error);
	else
		summary_add_output_set(&batch->summary, output_set, batch->plan->outputs);
	finish_output_set(batch, output_set);
}

static void on_worker_exit(struct pipeline *pipeline, struct stage *stage, int status)
{
	abort_batch(container_of(pipeline, struct batch, pipeline), "%s %s", stage->description,
		    describe_exit(status));
}

static void show_progress(struct batch *batch)
{
	uint32_t count = inputs_get_count(batch->plan->inputs);
	bool is_writing = batch->next_input == count;
	char activity[80] = "writing";
	if (!is_writing)
		snprintf(activity, sizeof(activity), "reading %s of %s",
			 format_count(batch->next_input + 1).text, format_count(count).text);
	/* The last tenth is for the encoders. */
	progress_update(&batch->progress,
			0.9 * (double)batch->finished_bytes / (double)MAX(batch->total_bytes, 1),
			activity);
}

static bool is_finished(const struct batch *batch)
{
	return batch->next_group == batch->plan->group_count && !batch->pipeline.queued &&
	       batch->finished_count == batch->emitted_count;
}

static void run_event_loop(struct batch *batch)
{
	const struct batch_plan *plan = batch->plan;
	batch->is_readable = calloc(inputs_get_count(plan->inputs), sizeof(bool));
	int err = loop_init(&batch->loop);
	if (!err) {
		merge_workers_start(&batch->merge_workers, plan, &batch->loop, batch_run);
		err = batch->is_readable
			      ? reader_process_start(&batch->reader, &batch->loop, plan->inputs,
						     plan->options, on_reader)
			      : -ENOMEM;
	}
	if (!err)
		reader_request_range(&batch->reader, 0,
				     batch->merge_workers.count ? batch->merge_workers.items->start
								: inputs_get_count(plan->inputs));
	if (!err)
		err = pipeline_start(&batch->pipeline);
	if (err) {
		abort_batch(batch, "cannot start the pipeline: %s", strerror(-err));
		return;
	}
	/* Detects an unwritable path before any work is done. */
	if (!plan->has_independent_groups && open_group(batch, batch->output_sets, 0))
		report_group_error(batch, &batch->output_sets->error);

	while (batch->state != BATCH_ABORTED && !is_finished(batch)) {
		loop_run_once(&batch->loop, batch->progress.next_draw);
		if (batch->loop.signal)
			abort_batch(batch, "%s", strsignal(batch->loop.signal));
		send_ready_jobs(batch);
		if (batch->progress.next_draw && batch->state != BATCH_ABORTED)
			show_progress(batch);
	}
}

static void finish_exports(struct batch *batch, struct exports *exports)
{
	if (batch->summary.output_set_count && !batch->loop.signal) {
		if (exports_deliver(exports, &batch->loop, batch->plan->options))
			batch->state = BATCH_ABORTED;
		summary_add_exports(&batch->summary, exports);
	}
	exports_stop(exports);
}

int batch_run(const struct batch_plan *plan)
{
	static const struct pipeline_events events = { on_job, on_output, on_worker_exit };
	static const struct outputs no_outputs;
	/*
	 * Static, since forked workers keep using it. A merge worker inherits its parent's, so
	 * clear it.
	 */
	static struct batch batch;
	if (batch.plan)
		memset(&batch, 0, sizeof(batch));
	batch.plan = plan;
	batch.summary.writes_no_file = plan->on_profile;
	batch.first_group_input = NO_INPUT;
	batch.pipeline = (struct pipeline){
		.loop = &batch.loop,
		.events = &events,
		.outputs = plan->on_profile ? &no_outputs : plan->outputs,
		.sample_type = plan->options->sample_type,
		.selections = { options_get_selection(plan->options, false),
				options_get_selection(plan->options, true) },
		.options = options_to_normalizer_options(plan->options),
		.sink = &pipeline_named_file_sink,
	};
	VECTOR_FOR_EACH(file, &plan->inputs->files)
		batch.total_bytes += file->size;
	batch.pipeline.input_size = batch.total_bytes;
	progress_start(&batch.progress, !plan->options->quiet);

	run_event_loop(&batch);

	pipeline_stop(&batch.pipeline);
	reader_process_stop(&batch.reader);
	merge_workers_stop(&batch.merge_workers);
	for (size_t i = 0; i < MAX_OUTPUT_SETS; i++)
		output_set_close(&batch.output_sets[i]);
	progress_hide(&batch.progress);
	if (batch.state == BATCH_OK && !batch.summary.tally.profiles && batch.selection_error.code)
		log_line("%s", batch.selection_error.message);
	if (plan->exports)
		finish_exports(&batch, plan->exports);
	loop_free(&batch.loop);
	if (plan->worker_summary)
		*plan->worker_summary = batch.summary;
	summary_finish(&batch.summary, plan->options->out_dir, plan->options->quiet);
	if (batch.loop.signal)
		raise_fatal_signal(batch.loop.signal);
	return batch.state != BATCH_OK || !batch.summary.tally.profiles ? EXIT_FAILED : EXIT_OK;
}
