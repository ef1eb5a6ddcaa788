#include "exporter/exporter.h"

#include <stdio.h>
#include <stdlib.h>

#include "exporter/http_client.h"
#include "exporter/redaction.h"
#include "exporter/upload.h"
#include "shm/channel.h"

/* How often a spool that is not empty is scanned without a notification. */
static constexpr int64_t SCAN_INTERVAL = SECOND;
/* The pause after a scan, as a multiple of its CPU time. This bounds the cost of a large backlog.
 */
static constexpr int64_t SCAN_PAUSE_FACTOR = 10;

/* One profile being sent. */
struct job {
	struct queue_entry *entry; /* nullptr while the job is free */
	struct upload upload;
	struct http_transfer transfer;
};

struct exporter {
	struct exporter_setup *setup;
	int control;
	struct spool spool;
	struct queue *queue;
	struct upload_context upload_context;
	struct http_client *client;
	struct job *jobs;

	struct exporter_status status; /* as last reported */
	uint64_t notification_count, scanned_notification_count;
	int64_t earliest_scan_at, periodic_scan_at;
	bool has_credential_error;
	struct error error; /* ends the process */
};

static int64_t get_now(void)
{
	return clock_get_nanos(CLOCK_MONOTONIC);
}

/* Reports */

static struct exporter_status get_status(const struct exporter *exporter)
{
	uint64_t count = queue_get_count(exporter->queue);
	struct exporter_status status = { exporter->status.state,
					  exporter->scanned_notification_count, count,
					  count ? exporter->spool.oldest_spooled_at : 0 };
	if (status.state == EXPORTER_IDLE && count)
		status.state = EXPORTER_SENDING;
	return status;
}

static struct export_report make_report(enum export_event event, const struct queue_entry *entry,
					const char *message)
{
	struct export_report report = { .event = event };
	snprintf(report.message, sizeof(report.message), "%s", message);
	if (entry) {
		snprintf(report.tenant, sizeof(report.tenant), "%s", queue_get_tenant_name(entry));
		snprintf(report.file, sizeof(report.file), "%s", entry->name);
	}
	return report;
}

static void send_report(struct exporter *exporter, struct export_report report)
{
	report.status = exporter->status = get_status(exporter);
	int err = channel_send(exporter->control, &report, sizeof(report), -1, 0);
	if (err)
		error_record(&exporter->error, -err, "cannot report to the supervisor: %s",
			     strerror(-err));
}

static enum exporter_state get_state(const struct exporter *exporter)
{
	if (exporter->status.state == EXPORTER_STOPPED)
		return EXPORTER_STOPPED;
	if (!queue_get_count(exporter->queue))
		return EXPORTER_IDLE;
	return queue_is_sending(exporter->queue) ? EXPORTER_SENDING : EXPORTER_BACKING_OFF;
}

static void report_status_change(struct exporter *exporter)
{
	struct exporter_status previous = exporter->status, status = get_status(exporter);
	exporter->status.state = get_state(exporter);
	if (exporter->status.state != previous.state ||
	    status.notification_count != previous.notification_count ||
	    status.backlog_count != previous.backlog_count ||
	    status.oldest_spooled_at != previous.oldest_spooled_at)
		send_report(exporter, make_report(EXPORT_STATUS, nullptr, ""));
}

/* Jobs */

static void release_job(struct job *job)
{
	upload_close(&job->upload);
	http_transfer_free(&job->transfer);
	job->entry = nullptr;
}

/* Call after the queue has deferred the job's entry. */
static void defer_job(struct exporter *exporter, struct job *job, const char *message)
{
	send_report(exporter, make_report(EXPORT_DEFERRED, job->entry, message));
	release_job(job);
}

static void handle_local_error(struct exporter *exporter, struct job *job,
			       const struct error *error)
{
	if (error->code == -ENOENT) { /* removed by hand or by retention */
		queue_remove(exporter->queue, job->entry);
		release_job(job);
	} else {
		queue_defer(exporter->queue, job->entry, get_now());
		defer_job(exporter, job, error->message);
	}
}

static enum export_event get_final_event(enum outcome outcome)
{
	if (outcome == OUTCOME_ACCEPTED)
		return EXPORT_SENT;
	return outcome == OUTCOME_OUTSIDE_WINDOW ? EXPORT_OUTSIDE_WINDOW : EXPORT_REFUSED;
}

static void complete_job(struct exporter *exporter, struct job *job)
{
	struct error error = {};
	if (spool_remove(&exporter->spool, job->entry->name, &error)) {
		/* Each attempt now sends a duplicate, so attempts must be rare. */
		struct export_result result = { OUTCOME_UNAVAILABLE,
						.retry_after_nanos = BACKOFF_MAX_DELAY };
		queue_record_result(exporter->queue, job->entry, &result, get_now());
		defer_job(exporter, job, error.message);
		return;
	}
	const struct export_result *result = &job->upload.result;
	struct export_report report =
		make_report(get_final_event(result->outcome), job->entry, result->message);
	report.size = job->upload.file.size;
	queue_remove(exporter->queue, job->entry);
	release_job(job);
	send_report(exporter, report);
}

static void refresh_credentials(struct exporter *exporter)
{
	struct error error = {};
	if (credentials_refresh(&exporter->setup->destination.credentials, &error))
		queue_reset_backoff(exporter->queue);
	if (error.code && !exporter->has_credential_error) {
		struct export_report report = make_report(EXPORT_WARNING, nullptr, "");
		snprintf(report.message, sizeof(report.message),
			 "keeping the previous credentials: %s", error.message);
		send_report(exporter, report);
	}
	exporter->has_credential_error = error.code;
}

/* Only this step reads the profile, so only an exit during it counts against the profile. */
static int prepare_request(struct exporter *exporter, struct job *job, struct error *error)
{
	struct crash_record *record = exporter->setup->crash_record;
	if (!crash_record_begin(record, job->entry->name)) {
		result_set(&job->upload.result, OUTCOME_REJECTED,
			   "%s ended the exporter %u times in a row", job->entry->name,
			   MAX_EXPORTER_CRASHES);
		job->upload.state = UPLOAD_COMPLETE;
		return 0;
	}
	int err = upload_prepare_request(&job->upload, error);
	crash_record_end(record);
	return err;
}

/* Starts the job's next request, or completes the job. */
static void advance_job(struct exporter *exporter, struct job *job)
{
	struct error error = {};
	int err = prepare_request(exporter, job, &error);
	if (!err && job->upload.state == UPLOAD_COMPLETE) {
		complete_job(exporter, job);
		return;
	}
	queue_set_active_size(job->entry, upload_get_size(&job->upload));
	refresh_credentials(exporter);
	if (err ||
	    http_client_start(exporter->client, &job->transfer, &job->upload.request, &error))
		handle_local_error(exporter, job, &error);
}

static void start_jobs(struct exporter *exporter, int64_t now)
{
	for (struct queue_entry *entry; (entry = queue_start_next(exporter->queue, now));) {
		struct job *job = exporter->jobs;
		while (job->entry)
			job++;
		job->entry = entry;
		struct error error = {};
		if (upload_open(&job->upload, &exporter->upload_context, entry->name,
				queue_get_tenant_name(entry), &error))
			handle_local_error(exporter, job, &error);
		else
			advance_job(exporter, job);
	}
}

static struct export_result classify_response(const struct exporter *exporter,
					      const struct job *job)
{
	const struct destination *destination = &exporter->setup->destination;
	struct export_result result;
	destination->backend->classify_response(&job->transfer.response, &result);
	redact_secrets(result.message, destination,
		       buffer_get_text(&job->transfer.credential_headers));

	if (result_is_size_error(&result) && !upload_can_split(&job->upload, &result))
		result.outcome = OUTCOME_CLIENT_ERROR;
	/* Without a lasting spool, no later profile will show whether the content is at fault. */
	if (exporter->setup->is_spool_temporary && result.outcome == OUTCOME_SERVER_ERROR)
		result.outcome = result.is_retryable ? OUTCOME_UNAVAILABLE : OUTCOME_REJECTED;
	if (exporter->setup->is_spool_temporary && result.outcome == OUTCOME_CLIENT_ERROR)
		result.outcome = OUTCOME_REJECTED;
	return result;
}

static void handle_response(struct exporter *exporter, struct job *job)
{
	struct export_result result = classify_response(exporter, job);
	if (result.outcome == OUTCOME_MISCONFIGURED && exporter->setup->is_spool_temporary)
		exporter->status.state = EXPORTER_STOPPED;
	if (queue_record_result(exporter->queue, job->entry, &result, get_now()) ==
	    QUEUE_DEFERRED) {
		defer_job(exporter, job, result.message);
		return;
	}
	upload_apply_result(&job->upload, &result);
	advance_job(exporter, job);
}

/* The event loop */

static void receive_notifications(struct exporter *exporter)
{
	ssize_t size;
	while ((size = channel_receive(exporter->control, &exporter->notification_count,
				       sizeof(exporter->notification_count), nullptr,
				       MSG_DONTWAIT)) > 0)
		continue;
	if (size != -EAGAIN)
		error_record(&exporter->error, EPIPE, "the supervisor closed the control socket");
}

/* Returns 0 if no scan is needed. */
static int64_t get_scan_deadline(const struct exporter *exporter)
{
	if (exporter->notification_count != exporter->scanned_notification_count)
		return exporter->earliest_scan_at;
	return queue_get_count(exporter->queue) ? exporter->periodic_scan_at : 0;
}

static int scan_spool(struct exporter *exporter)
{
	int64_t cpu_start = clock_get_nanos(CLOCK_THREAD_CPUTIME_ID);
	int err = spool_scan(&exporter->spool, exporter->queue, &exporter->error);
	int64_t pause = SCAN_PAUSE_FACTOR * (clock_get_nanos(CLOCK_THREAD_CPUTIME_ID) - cpu_start);
	exporter->earliest_scan_at = get_now() + pause;
	exporter->periodic_scan_at = get_now() + MAX(10 * pause, SCAN_INTERVAL);
	exporter->scanned_notification_count = exporter->notification_count;
	return err;
}

static int run_iteration(struct exporter *exporter)
{
	int64_t now = get_now(), scan_deadline = get_scan_deadline(exporter);
	if (scan_deadline && now >= scan_deadline) {
		if (scan_spool(exporter))
			return exporter->error.code;
		refresh_credentials(exporter); /* so that new ones end a back-off */
	}
	if (exporter->status.state != EXPORTER_STOPPED)
		start_jobs(exporter, now);
	report_status_change(exporter);

	int64_t deadline =
		deadline_min(get_scan_deadline(exporter), queue_get_deadline(exporter->queue, now));
	/* The supervisor replaces an exporter that has a backlog and uses no CPU time. */
	if (queue_get_count(exporter->queue))
		deadline = deadline_min(deadline, now + EXPORTER_MAX_SLEEP);
	int err = http_client_poll(exporter->client, exporter->control, deadline, &exporter->error);
	if (err)
		return err;
	receive_notifications(exporter);
	for (struct http_transfer *transfer;
	     (transfer = http_client_take_completed(exporter->client));)
		handle_response(exporter, container_of(transfer, struct job, transfer));
	return exporter->error.code;
}

static int init_exporter(struct exporter *exporter)
{
	const struct exporter_setup *setup = exporter->setup;
	const struct destination *destination = &setup->destination;
	struct queue_options options = { (uint32_t)destination->concurrency,
					 destination->backend->is_multi_tenant };
	crash_record_count_exit(setup->crash_record);
	get_random_bytes(&options.seed, sizeof(options.seed));
	exporter->spool.path = setup->spool_path;
	exporter->upload_context =
		(struct upload_context){ destination, &setup->encoding, &exporter->spool };
	exporter->queue = queue_new(&options);
	exporter->jobs = calloc(destination->concurrency, sizeof(*exporter->jobs));
	if (!exporter->queue || !exporter->jobs)
		return error_set_no_memory(&exporter->error);
	int err = scan_spool(exporter);
	return err ? err : http_client_new(&exporter->client, destination, &exporter->error);
}

static void free_exporter(struct exporter *exporter)
{
	http_client_free(exporter->client);
	for (size_t i = 0; exporter->jobs && i < exporter->setup->destination.concurrency; i++)
		release_job(&exporter->jobs[i]);
	free(exporter->jobs);
	upload_context_free(&exporter->upload_context);
	queue_free(exporter->queue);
}

int exporter_main(int control, void *setup)
{
	struct exporter exporter = { .setup = setup, .control = control };
	int err = init_exporter(&exporter);
	while (!err)
		err = run_iteration(&exporter);

	if (err != -EPIPE && exporter.queue) {
		if (!exporter.client)
			exporter.status.state = EXPORTER_STOPPED;
		send_report(&exporter,
			    make_report(EXPORT_DEFERRED, nullptr, exporter.error.message));
	}
	free_exporter(&exporter);
	return err == -EPIPE ? 0 : err;
}
