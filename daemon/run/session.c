#include "daemon/run/session.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/daemon.h"
#include "daemon/merge_sink.h"
#include "daemon/run/child.h"
#include "daemon/run/merged_output.h"
#include "daemon/run/node_environment.h"
#include "daemon/run/process_scan.h"
#include "daemon/run/sampler_process.h"
#include "producer/perf/module.h"
#include "storage/directories.h"

/* For processes that outlive the command, which the same signal may be ending. */
static constexpr int64_t ORPHAN_TIMEOUT_NANOS = 2 * SECOND;

struct session {
	struct options *options;
	struct outputs outputs;
	struct exports exports;
	struct daemon daemon;
	char *directory, socket_path[PATH_MAX];
	struct child child;
	struct process_scan scan;
	struct sampler_process sampler;
	struct merged_output merges[MERGE_COUNT]; /* those with an infix are open */
	struct merged_output *current_merge;	  /* the one that is being written */
	bool has_pipeline_failed;
};

#define FOR_EACH_OPEN_MERGE(merge, session)                                                        \
	for (struct merged_output *merge = (session)->merges;                                      \
	     (merge) < (session)->merges + MERGE_COUNT; (merge)++)                                 \
		if ((merge)->infix)

static struct session *get_session(struct pipeline *pipeline)
{
	return container_of(pipeline, struct session, daemon.pipeline);
}

static void handle_job_report(struct pipeline *pipeline, const struct job_report *report)
{
	struct session *session = get_session(pipeline);
	if (report->action == JOB_FINISH) {
		merged_output_submit(session->current_merge, pipeline, report);
		return;
	}
	if (report->action == JOB_MERGE && !report->error.code)
		summary_add_profile(&session->merges[report->merge].summary, report);
	daemon_events.job_done(pipeline, report);
}

static void handle_output_report(struct pipeline *pipeline, uint32_t output,
				 const struct output_report *report)
{
	merged_output_add_report(get_session(pipeline)->current_merge, pipeline, output, report);
}

static void handle_worker_exit(struct pipeline *pipeline, struct stage *stage, int status)
{
	log_line("%s %s", stage->description, describe_exit(status));
	get_session(pipeline)->has_pipeline_failed = true;
	pipeline_stop(pipeline);
}

[[nodiscard]] static int open_merge(struct session *session, uint32_t index, const char *infix,
				    struct error *error)
{
	struct merged_output *merge = &session->merges[index];
	merge->index = index;
	merge->infix = infix;
	return merged_output_open(merge, session->options, &session->outputs, &session->exports,
				  error);
}

[[nodiscard]] static int open_merges(struct session *session, struct error *error)
{
	const struct options *options = session->options;
	int err = open_merge(session, MERGE_OTHERS, "", error);
	if (!err && (options->heap || options->alloc))
		err = open_merge(session, MERGE_HEAP, options->heap ? ".heap" : ".alloc", error);
	return err;
}

/* The native stacks take the named outputs, unless those are for Node or another producer. */
[[nodiscard]] static int assign_native_merge(struct session *session, struct error *error)
{
	struct merged_output *named = &session->merges[MERGE_OTHERS];
	struct merged_output *native = &session->merges[MERGE_NATIVE];
	if (merged_output_has_profiles(named) || session->sampler.report.has_skipped_node)
		return native->summary.tally.samples
			       ? open_merge(session, MERGE_NATIVE, ".native", error)
			       : 0;
	named->index = MERGE_NATIVE;
	named->summary = native->summary;
	return 0;
}

[[nodiscard]] static int start_daemon(struct session *session, struct error *error)
{
	static const struct pipeline_events events = { handle_job_report, handle_output_report,
						       handle_worker_exit };
	int err = make_temporary_directory(&session->directory, error);
	if (err)
		return err;
	snprintf(session->socket_path, sizeof(session->socket_path), "%s/socket",
		 session->directory);
	struct daemon *daemon = &session->daemon;
	daemon->config.cpu_budget = 0;
	daemon->sink = &merge_sink;
	daemon->pipeline = (struct pipeline){
		.events = &events,
		.outputs = &session->outputs,
		.options = options_to_normalizer_options(session->options),
	};
	return daemon_start(daemon, session->socket_path, error);
}

static void drain_daemon(struct session *session)
{
	struct daemon *daemon = &session->daemon;
	sampler_process_request_stop(&session->sampler);
	while (sampler_process_is_running(&session->sampler) && !session->has_pipeline_failed)
		daemon_run_once(daemon, 0);
	listeners_accept_all(&daemon->listeners);
	int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) + ORPHAN_TIMEOUT_NANOS;
	while (daemon->acceptor.connections.open_count && !session->has_pipeline_failed &&
	       deadline_to_timeout_ms(deadline))
		daemon_run_once(daemon, deadline);
	daemon_drain(daemon);
	while (!daemon_is_drained(daemon) && !session->has_pipeline_failed)
		daemon_run_once(daemon, 0);
}

static uint64_t count_dropped_profiles(struct daemon *daemon)
{
	uint64_t count = 0;
	FOR_EACH_TENANT(tenant, &daemon->tenants) {
		const struct tenant_stats *stats = &tenant->stats;
		count += stats->committed - stats->stored + stats->dropped[RING_DROP_FULL] +
			 stats->dropped[RING_DROP_TOO_LARGE];
	}
	return count;
}

static void report_missing_profiles(struct session *session, uint64_t dropped_count)
{
	process_scan_report(&session->scan);
	if (dropped_count)
		log_line("%llu profile%s dropped", (unsigned long long)dropped_count,
			 dropped_count == 1 ? " was" : "s were");
	else if (!merged_output_has_profiles(&session->merges[MERGE_OTHERS]) &&
		 !session->has_pipeline_failed && session->child.loop)
		log_line("received no profile: the command started no Node process that could be "
			 "profiled, or it was killed within its first period");
}

static void write_merge(struct session *session, struct merged_output *merge)
{
	session->current_merge = merge;
	if (!session->has_pipeline_failed)
		merged_output_start(merge, &session->daemon.pipeline);
	while (merge->state == MERGE_WRITING && !session->has_pipeline_failed)
		loop_run_once(&session->daemon.loop, 0);
}

/* Returns the exit status. */
static int write_results(struct session *session, struct error *error)
{
	drain_daemon(session);
	bool is_complete = !assign_native_merge(session, error);
	is_complete &= recorder_report_log(&session->sampler.report, session->options->quiet);
	uint64_t dropped_count = count_dropped_profiles(&session->daemon);
	report_missing_profiles(session, dropped_count);
	is_complete &= !dropped_count;
	FOR_EACH_OPEN_MERGE(merge, session)
	{
		if (merge->index != MERGE_NATIVE || !error->code)
			write_merge(session, merge);
		is_complete &= merge->state == MERGE_WRITTEN;
	}
	is_complete &= !exports_deliver(&session->exports, &session->daemon.loop, session->options);
	FOR_EACH_OPEN_MERGE(merge, session)
	{
		struct summary *summary = &merge->summary;
		summary->lists_only_bad_maps = true;
		summary_add_exports(summary, &session->exports);
		summary_finish(summary, nullptr, session->options->quiet);
	}
	return is_complete ? EXIT_OK : EXIT_FAILED;
}

[[nodiscard]] static int start_sampler(struct session *session, struct recorder_options recording)
{
	recording.socket = session->socket_path;
	recording.timeout_nanos = INT64_MAX; /* the session stops the sampler if its daemon fails */
	session->sampler.options = recording;
	return sampler_process_start(&session->sampler, &session->daemon.loop);
}

/* Returns a bit for each runtime whose perf map the user had not asked for. */
static uint32_t get_temporary_perf_maps(const struct options *options)
{
	const char *node_options = getenv("NODE_OPTIONS");
	bool adds_node = options->sampler == SAMPLER_NATIVE &&
			 !(node_options && strstr(node_options, "--perf-basic-prof"));
	return (uint32_t)adds_node << STACKPIPE_FRAME_V8JS | (uint32_t)!getenv("PYTHONPERFSUPPORT")
								     << STACKPIPE_FRAME_CPYTHON;
}

/* If `auto` cannot sample natively, it sets `*refusal` and continues with V8's sampler alone. */
[[nodiscard]] static int prepare_samplers(struct session *session, struct error *refusal,
					  struct error *error)
{
	const struct options *options = session->options;
	int64_t interval =
		options->interval_nanos ? options->interval_nanos : DEFAULT_RUN_INTERVAL_NANOS;
	struct recorder_options recording = {
		.target = RECORD_COMMAND,
		.pid = getpid(),
		.service = options->service,
		.interval_nanos = MAX(interval, MIN_RECORDER_INTERVAL),
		.has_timestamps = options->sample_per_context,
		.skips_node = options->sampler == SAMPLER_AUTO,
		.temporary_perf_maps = get_temporary_perf_maps(options),
	};
	if (options->sampler != SAMPLER_V8 && start_sampler(session, recording)) {
		*(options->sampler == SAMPLER_AUTO ? refusal : error) =
			session->sampler.report.error;
		error_clear(&session->sampler.report.error);
	}
	if (sampler_process_is_running(&session->sampler) &&
	    setenv("PYTHONPERFSUPPORT", "1", false))
		return error_set_no_memory(error);
	if (error->code)
		return error->code;
	return options->sampler == SAMPLER_NATIVE
		       ? node_environment_enable_perf_map(error)
		       : node_environment_set(options, session->socket_path, error);
}

/* Returns the exit status. */
static int profile_command(struct session *session, struct error *error)
{
	string_vector *argv = &session->options->inputs;
	if (!vector_push(argv, nullptr))
		return report_out_of_memory();
	struct error refusal = {};
	if (prepare_samplers(session, &refusal, error))
		return EXIT_FAILED;

	struct child *child = &session->child;
	int err = child_start(child, &session->daemon.loop, argv->items, error);
	if (err)
		return child_get_start_failure_status(err);
	bool uses_v8 = session->options->sampler != SAMPLER_NATIVE;
	while (child->pid) {
		daemon_run_once(&session->daemon,
				uses_v8 ? process_scan_poll(&session->scan, child->pid) : 0);
		child_forward_signal(child);
	}
	int status = write_results(session, error);
	if (refusal.code && !merged_output_has_profiles(&session->merges[MERGE_OTHERS]))
		log_line("cannot sample other programs than Node: %s", refusal.message);
	return status;
}

/* Returns the exit status. */
static int profile_running_processes(struct session *session,
				     const struct recorder_options *recording, struct error *error)
{
	if (start_sampler(session, *recording)) {
		*error = session->sampler.report.error;
		return EXIT_FAILED;
	}
	if (!session->options->quiet)
		log_line("recording; press Ctrl-C to stop");
	struct loop *loop = &session->daemon.loop;
	while (sampler_process_is_running(&session->sampler) && !loop->signal &&
	       !session->has_pipeline_failed)
		daemon_run_once(&session->daemon, 0);
	loop->signal = 0;
	return write_results(session, error);
}

static void close_session(struct session *session)
{
	worker_stop(&session->sampler.worker);
	daemon_stop(&session->daemon);
	exports_stop(&session->exports);
	if (session->directory)
		rmdir(session->directory);
	FOR_EACH_OPEN_MERGE(merge, session)
	merged_output_close(merge);
	process_scan_free(&session->scan);
}

/* Profiles the command in `options` if `recording` is nullptr. */
int run_recording_session(struct options *options, const struct recorder_options *recording)
{
	static struct session session;
	session.options = options;
	int status = outputs_for_files(&session.outputs, options);
	if (!status)
		status = exports_add(&session.exports, &session.outputs, &options->exports, nullptr,
				     options);
	if (status)
		return status;

	config_init(&session.daemon.config);
	struct error error = {};
	if (exports_open(&session.exports, &session.outputs, nullptr) ||
	    open_merges(&session, &error) || start_daemon(&session, &error))
		status = EXIT_FAILED;
	else if (recording)
		status = profile_running_processes(&session, recording, &error);
	else
		status = profile_command(&session, &error);
	if (error.code)
		log_line("%s", error.message);
	close_session(&session);
	return session.child.status ? child_propagate_exit(&session.child) : status;
}

int run_session(struct options *options)
{
	return run_recording_session(options, nullptr);
}
