#include "daemon/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/json_writer.h"
#include "daemon/destination_stats.h"
#include "daemon/job.h"
#include "daemon/stats_summary.h"

static const char *const rejection_names[REJECTION_COUNT + 1] = {
	"invalid", "over_limit", "ring_memory", "services", "disk", "crash",
};
static const char *const drop_names[RING_DROP_COUNT + 1] = { "ring_full", "too_large" };
static const char *const unexported_names[UNEXPORTED_COUNT + 1] = { "overflow", "refused",
								    "outside_window" };
static const char *const failure_names[FAILURE_COUNT + 1] = {
	"invalid", "unauthorized", "too_large", "throttled", "timeout", "unavailable",
};

/* A tenant's statistics at one moment. */
struct snapshot {
	const struct tenant *tenant;
	struct tenant_stats counters;
	uint64_t in_flight, lag_micros, connections, ring_bytes, disk_bytes, files, services;
	uint64_t spool_bytes;
};

enum stat_type {
	STAT_COUNTER,
	STAT_GAUGE,
	STAT_DURATION, /* a gauge in microseconds, which is shown in seconds */
};

#define COUNTER(field) #field, offsetof(struct snapshot, counters.field), STAT_COUNTER
#define GAUGE(field) #field, offsetof(struct snapshot, field), STAT_GAUGE

static const struct stat_definition {
	const char *name;
	size_t offset;
	enum stat_type type;
	const char *help;
	const char *const *causes; /* if set, there is a value for each */
} definitions[] = {
	{ COUNTER(committed), "Profiles that producers committed" },
	{ COUNTER(stored), "Profiles stored in every built-in format" },
	{ COUNTER(rejected), "Committed profiles that were not stored", rejection_names },
	{ GAUGE(in_flight), "Committed profiles that are not stored or rejected yet" },
	{ COUNTER(dropped), "Profiles that producers could not commit", drop_names },
	{ "lag_seconds", offsetof(struct snapshot, lag_micros), STAT_DURATION,
	  "Age of the oldest profile in flight" },
	{ COUNTER(committed_bytes), "Bytes of committed profiles" },
	{ COUNTER(stored_bytes), "Bytes of the files written" },
	{ COUNTER(restarts), "Restarts of workers that replayed the tenant's profiles" },
	{ COUNTER(plugin_losses), "Files that plug-ins did not write" },
	{ GAUGE(connections), "Connected rings" },
	{ COUNTER(refused_connections), "Connections that were refused" },
	{ COUNTER(evicted_connections), "Connections closed to give another tenant its share" },
	{ COUNTER(accepted_requests), "HTTP requests whose profiles were all stored" },
	{ COUNTER(refused_requests), "HTTP requests that failed", failure_names },
	{ GAUGE(ring_bytes), "Bytes of the profiles in flight" },
	{ GAUGE(disk_bytes), "Disk space of the tenant's files" },
	{ GAUGE(files), "Files on disk" },
	{ GAUGE(services), "Services on disk" },
	{ COUNTER(expired_files), "Files removed for max_age" },
	{ COUNTER(evicted_files), "Files removed for max_disk, max_files or a full volume" },
	{ COUNTER(exported), "Profiles delivered, once for each destination" },
	{ COUNTER(unexported), "Profiles that a destination will never get whole",
	  unexported_names },
	{ GAUGE(spool_bytes), "Disk space of the profiles that wait to be exported" },
};

#define FOR_EACH_STAT(each)                                                                        \
	for (const struct stat_definition *each = definitions;                                     \
	     (each) < definitions + ARRAY_SIZE(definitions); (each)++)

/* What one client may see, and the text that is written from it. */
struct report {
	const struct stats_source *source;
	const struct tenant *tenant; /* nullptr for an operator */
	VECTOR(struct snapshot) snapshots;
	VECTOR(const struct stage *) stages; /* empty unless the client is an operator */
	orphan_vector orphans;		     /* borrowed, and likewise empty */
	route_vector routes;
	int64_t wall_time;
	struct buffer text;
	verdict_row_vector verdict_rows; /* scratch space */
};

static void add_snapshot(struct report *report, const struct tenant *tenant, int64_t now)
{
	int64_t oldest = tenant_get_oldest_job_time(tenant);
	struct snapshot snapshot = {
		.tenant = tenant,
		.counters = tenant->stats,
		.in_flight = tenant->job_count,
		.lag_micros = oldest ? (uint64_t)((now - oldest) / MICROSECOND) : 0,
		.connections = tenant->usage[RESOURCE_RINGS],
		.ring_bytes = tenant->usage[RESOURCE_RING_BYTES],
		.disk_bytes = tenant->disk.bytes,
		.files = tenant->disk.files,
		.services = tenant->disk.services,
		.spool_bytes = tenant_get_spool_bytes(tenant),
	};
	vector_push(&report->snapshots, snapshot);
}

static const uint64_t *get_values(const struct stat_definition *stat,
				  const struct snapshot *snapshot)
{
	return (const uint64_t *)((const char *)snapshot + stat->offset);
}

static uint64_t get_total(const struct stat_definition *stat, const struct snapshot *snapshot)
{
	const uint64_t *values = get_values(stat, snapshot);
	uint64_t total = values[0];
	for (size_t i = 1; stat->causes && stat->causes[i]; i++)
		total += values[i];
	return total;
}

static void append_total(struct buffer *text, const struct stat_definition *stat,
			 const struct snapshot *snapshot)
{
	uint64_t total = get_total(stat, snapshot);
	if (stat->type == STAT_DURATION)
		buffer_printf(text, "%.6f", (double)total / 1e6);
	else
		buffer_printf(text, "%" PRIu64, total);
}

static void write_tenant_text(struct report *report, const struct snapshot *snapshot)
{
	struct buffer *text = &report->text;
	buffer_printf(text, "tenant %s\n", snapshot->tenant->config.name);
	FOR_EACH_STAT(stat) {
		buffer_printf(text, "  %-21s", stat->name);
		append_total(text, stat, snapshot);
		const uint64_t *values = get_values(stat, snapshot);
		for (size_t i = 0; stat->causes && stat->causes[i]; i++) {
			if (values[i])
				buffer_printf(text, "  %s: %" PRIu64, stat->causes[i], values[i]);
		}
		buffer_puts(text, "\n");
	}
	verdicts_list(&snapshot->tenant->verdicts, &report->verdict_rows);
	VECTOR_FOR_EACH(row, &report->verdict_rows) {
		buffer_puts(text, "  script ");
		append_verdict_row(text, row);
		buffer_puts(text, "\n");
	}
}

static void write_summary(struct report *report)
{
	stats_write_summary(&report->text, report->source, report->tenant, &report->routes);
}

static void append_message_line(struct buffer *text, const char *label, const char *message)
{
	buffer_printf(text, "  %-21s", label);
	append_printable(text, text_from_string(message));
	buffer_puts(text, "\n");
}

static void write_daemon_text(struct buffer *text, const struct stats_source *source)
{
	const char *reason = stats_get_unready_reason(source);
	buffer_printf(text, "daemon\n  %-21s%u\n  %-21s%" PRIu64 "\n", "pipelines",
		      executor_pool_count_running(source->pool), "reloads", source->reload.count);
	if (reason)
		append_message_line(text, "unready_reason", reason);
	if (source->reload.error.code)
		append_message_line(text, "reload_error", source->reload.error.message);
}

static void write_text(struct report *report)
{
	if (!report->tenant)
		write_daemon_text(&report->text, report->source);
	VECTOR_FOR_EACH(snapshot, &report->snapshots)
		write_tenant_text(report, snapshot);
	destinations_write_text(&report->routes, &report->text, report->wall_time);
	orphans_write_text(&report->orphans, &report->text);
	VECTOR_FOR_EACH(item, &report->stages) {
		const struct stage *stage = *item;
		buffer_printf(&report->text, "worker %s: pid %d, %" PRIu64 " restart%s\n",
			      stage->name, stage->worker.pid, stage->restart_count,
			      get_plural_suffix(stage->restart_count));
	}
}

static void write_stat_json(struct json_writer *json, const struct stat_definition *stat,
			    const struct snapshot *snapshot)
{
	uint64_t total = get_total(stat, snapshot);
	if (stat->type == STAT_DURATION)
		json_write_double(json, stat->name, (double)total / 1e6);
	else
		json_write_integer(json, stat->name, (int64_t)total);
	if (!stat->causes)
		return;

	char key[64];
	snprintf(key, sizeof(key), "%s_by_cause", stat->name);
	json_begin_object(json, key);
	for (size_t i = 0; stat->causes[i]; i++)
		json_write_integer(json, stat->causes[i], (int64_t)get_values(stat, snapshot)[i]);
	json_end_object(json);
}

static void write_scripts_json(struct json_writer *json, struct report *report,
			       const struct tenant *tenant)
{
	verdicts_list(&tenant->verdicts, &report->verdict_rows);
	json_begin_array(json, "scripts");
	VECTOR_FOR_EACH(row, &report->verdict_rows) {
		json_break_line(json);
		json_begin_object(json, nullptr);
		json_write_text(json, "name", row->script);
		json_write_string(json, "verdict", verdict_names[row->verdict]);
		/* Rounded to three decimal places. */
		json_write_double(json, "percent",
				  (double)(int64_t)(row->percent * 1e3 + 0.5) / 1e3);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_workers_json(struct json_writer *json, const struct report *report)
{
	json_break_line(json);
	json_begin_array(json, "workers");
	VECTOR_FOR_EACH(stage, &report->stages) {
		json_break_line(json);
		json_begin_object(json, nullptr);
		json_write_string(json, "name", (*stage)->name);
		json_write_integer(json, "pid", (*stage)->worker.pid);
		json_write_integer(json, "restarts", (int64_t)(*stage)->restart_count);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_daemon_json(struct json_writer *json, const struct stats_source *source)
{
	json_begin_object(json, "daemon");
	json_write_integer(json, "pipelines", executor_pool_count_running(source->pool));
	json_write_integer(json, "reloads", (int64_t)source->reload.count);
	stats_write_json_message(json, "unready_reason", stats_get_unready_reason(source));
	stats_write_json_message(json, "reload_error",
				 source->reload.error.code ? source->reload.error.message
							   : nullptr);
	json_end_object(json);
}

static void write_json(struct report *report)
{
	struct json_writer json = { &report->text };
	json_begin_object(&json, nullptr);
	json_begin_array(&json, "tenants");
	VECTOR_FOR_EACH(snapshot, &report->snapshots) {
		json_break_line(&json);
		json_begin_object(&json, nullptr);
		json_write_string(&json, "name", snapshot->tenant->config.name);
		FOR_EACH_STAT(stat)
			write_stat_json(&json, stat, snapshot);
		write_scripts_json(&json, report, snapshot->tenant);
		json_end_object(&json);
	}
	json_end_array(&json);
	if (!vector_is_empty(&report->routes))
		destinations_write_json(&report->routes, &json, report->wall_time);
	if (!vector_is_empty(&report->stages)) {
		write_daemon_json(&json, report->source);
		orphans_write_json(&report->orphans, &json);
		write_workers_json(&json, report);
	}
	json_end_object(&json);
	buffer_puts(&report->text, "\n");
}

static void write_metric_header(struct buffer *text, const char *name, const char *help,
				enum stat_type type)
{
	buffer_printf(text, "# HELP %s %s.\n# TYPE %s %s\n", name, help, name,
		      type == STAT_COUNTER ? "counter" : "gauge");
}

static void write_metric_samples(struct buffer *text, const char *name,
				 const struct stat_definition *stat,
				 const struct snapshot *snapshot)
{
	const char *tenant = snapshot->tenant->config.name;
	if (!stat->causes) {
		buffer_printf(text, "%s{tenant=\"%s\"} ", name, tenant);
		append_total(text, stat, snapshot);
		buffer_puts(text, "\n");
		return;
	}
	for (size_t i = 0; stat->causes[i]; i++)
		buffer_printf(text, "%s{tenant=\"%s\",cause=\"%s\"} %" PRIu64 "\n", name, tenant,
			      stat->causes[i], get_values(stat, snapshot)[i]);
}

static void write_metric(struct buffer *text, const char *name, const char *help,
			 enum stat_type type, uint64_t value)
{
	write_metric_header(text, name, help, type);
	buffer_printf(text, "%s %" PRIu64 "\n", name, value);
}

static void write_daemon_metrics(struct buffer *text, const struct stats_source *source)
{
	write_metric(text, "stackpipe_ready", "1 while the daemon can store profiles", STAT_GAUGE,
		     !stats_get_unready_reason(source));
	write_metric(text, "stackpipe_pipelines", "Pipelines that are running", STAT_GAUGE,
		     executor_pool_count_running(source->pool));
	write_metric(text, "stackpipe_reloads_total", "Configurations applied after SIGHUP",
		     STAT_COUNTER, source->reload.count);
	write_metric(text, "stackpipe_reload_failing", "1 if the last reload failed", STAT_GAUGE,
		     source->reload.error.code != 0);
}

static void write_receiver_metrics(struct buffer *text, const struct tenant_table *tenants)
{
	const char *name = "stackpipe_anonymous_refused_requests_total";
	write_metric_header(text, name, "HTTP requests that failed before they had a tenant",
			    STAT_COUNTER);
	for (size_t i = 0; i < FAILURE_COUNT; i++)
		buffer_printf(text, "%s{cause=\"%s\"} %" PRIu64 "\n", name, failure_names[i],
			      tenants->anonymous_refusals[i]);
	write_metric(text, "stackpipe_receiver_restarts_total",
		     "Times that the HTTP receiver exited or stalled", STAT_COUNTER,
		     tenants->receiver_restart_count);
}

/* The names of tenants and workers consist of characters that need no escaping in a label. */
static void write_prometheus(struct report *report)
{
	struct buffer *text = &report->text;
	FOR_EACH_STAT(stat) {
		char name[64];
		snprintf(name, sizeof(name), "stackpipe_%s%s", stat->name,
			 stat->type == STAT_COUNTER ? "_total" : "");
		write_metric_header(text, name, stat->help, stat->type);
		VECTOR_FOR_EACH(snapshot, &report->snapshots)
			write_metric_samples(text, name, stat, snapshot);
	}
	if (!report->tenant) {
		write_daemon_metrics(text, report->source);
		write_receiver_metrics(text, report->source->tenants);
	}
	destinations_write_metrics(&report->routes, text, report->wall_time);
	if (!vector_is_empty(&report->stages))
		orphans_write_metrics(&report->orphans, text);
	const char *name = "stackpipe_worker_restarts_total";
	if (!vector_is_empty(&report->stages))
		write_metric_header(text, name, "Times that a worker exited or stalled",
				    STAT_COUNTER);
	VECTOR_FOR_EACH(stage, &report->stages)
		buffer_printf(text, "%s{worker=\"%s\"} %" PRIu64 "\n", name, (*stage)->name,
			      (*stage)->restart_count);
}

static void add_all(struct report *report, const struct stats_source *source, int64_t now)
{
	FOR_EACH_TENANT(tenant, source->tenants)
		add_snapshot(report, tenant, now);
	report->orphans = source->tenants->orphans;
	VECTOR_FOR_EACH(encoder, &source->pool->first_pipeline->encoders)
		vector_push(&report->stages, encoder);
	vector_push(&report->stages, &source->pool->first_pipeline->normalizer);
}

/* A tenant sees only its own destinations, since the host's also hold other tenants' profiles. */
static void add_routes(struct report *report, const struct exports *exports,
		       const struct tenant *tenant)
{
	FOR_EACH_ROUTE(route, exports) {
		if (!tenant || (route->tenant && strcmp(route->tenant, tenant->config.name) == 0))
			vector_push(&report->routes, route);
	}
}

int stats_copy_to_memfd(text_t text)
{
	int fd = memfd_create("stackpipe-stats", MFD_CLOEXEC);
	int err = fd < 0 ? -errno : write_all(fd, text.data, text.size);
	if (err)
		close_fd(&fd);
	return err ? err : fd;
}

int stats_write_to_memfd(const struct stats_source *source, const struct tenant *tenant,
			 enum request format)
{
	static void (*const writers[])(struct report *) = {
		[REQUEST_STATS_TEXT] = write_text,
		[REQUEST_STATS_JSON] = write_json,
		[REQUEST_STATS_PROMETHEUS] = write_prometheus,
		[REQUEST_STATS_SUMMARY] = write_summary,
	};
	struct report report = { source, tenant, .wall_time = clock_get_nanos(CLOCK_REALTIME) };
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	if (tenant)
		add_snapshot(&report, tenant, now);
	else
		add_all(&report, source, now);
	if (source->exports)
		add_routes(&report, source->exports, tenant);
	writers[format](&report);

	bool has_failed = report.text.failed || vector_has_failed(&report.snapshots) ||
			  vector_has_failed(&report.stages) || vector_has_failed(&report.routes);
	int fd = has_failed ? -ENOMEM : stats_copy_to_memfd(buffer_get_text(&report.text));
	vector_free(&report.snapshots);
	vector_free(&report.stages);
	vector_free(&report.routes);
	buffer_free(&report.text);
	vector_free(&report.verdict_rows);
	return fd;
}
