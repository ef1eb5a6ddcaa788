#include "daemon/store_sink.h"

#include <dirent.h>
#include <stdlib.h>

#include "daemon/disk_admission.h"
#include "storage/layout.h"

static_assert(sizeof((struct output_spec){}.path) >= LAYOUT_PATH_SIZE);

static struct store_sink *get_store_sink(struct sink *base)
{
	return container_of(base, struct store_sink, base);
}

static struct output_list list_outputs(const struct store_sink *sink, const struct exports *exports,
				       const struct tenant_config *config)
{
	struct output_list outputs = sink->file_outputs;
	spools_list_outputs(exports, config, &outputs);
	return outputs;
}

static int start_sink(struct sink *base, struct tenant_table *tenants, struct pipeline *pipeline,
		      struct error *error)
{
	struct store_sink *sink = get_store_sink(base);
	sink->pipeline = pipeline;
	for (uint32_t i = 0; i < pipeline->outputs->count; i++) {
		if (!pipeline->outputs->items[i].is_spool)
			output_list_append(&sink->file_outputs, i);
	}
	if (retention_start(&sink->retention, tenants, pipeline) ||
	    compactor_init(&sink->compactor, &sink->retention, pipeline))
		return error_set_no_memory(error);
	spools_configure(&sink->spools, pipeline);
	services_init(&sink->services, pipeline, &sink->retention);
	return 0;
}

/* Their files expire even if they never connect again. */
static void add_stored_tenants(struct sink *base, struct tenant_table *tenants)
{
	struct dirent **entries;
	int count = scandirat(get_store_sink(base)->pipeline->store_directory, ".", &entries,
			      nullptr, alphasort);
	for (int i = 0; i < count; i++) {
		tenant_find_by_name(tenants, entries[i]->d_name);
		free(entries[i]);
	}
	if (count >= 0)
		free((void *)entries);
}

static void stop_sink(struct sink *base)
{
	struct store_sink *sink = get_store_sink(base);
	compactor_stop(&sink->compactor);
	retention_stop(&sink->retention);
	services_stop(&sink->services);
	exports_stop(&sink->spools.exports);
}

static const char *get_unready_reason(struct sink *base)
{
	const struct volume *volume = &get_store_sink(base)->retention.volume;
	const struct space *space = &volume->dimensions[DIMENSION_BYTES].space;
	if (volume->report.error.code)
		return volume->report.error.message;
	return space->free < space->reserve ? "the volume has less free space than min_free_disk"
					    : nullptr;
}

static int64_t run_timers(struct sink *base, int64_t now)
{
	struct store_sink *sink = get_store_sink(base);
	int64_t deadline = exports_run_timers(&sink->spools.exports, now);
	if (sink->file_outputs.count)
		deadline = deadline_min(deadline, services_run_timers(&sink->services, now));
	deadline = deadline_min(deadline, compactor_run_timers(&sink->compactor, now));
	return deadline_min(deadline, retention_run_timers(&sink->retention, now));
}

static int add_tenant(struct sink *base, struct tenant *tenant, struct error *)
{
	struct store_sink *sink = get_store_sink(base);
	tenant->outputs = list_outputs(sink, &sink->spools.exports, &tenant->config);
	retention_add_tenant(&sink->retention, tenant);
	compactor_add_tenant(&sink->compactor, tenant);
	return 0;
}

static bool poll_job(struct sink *base, struct job *job)
{
	struct store_sink *sink = get_store_sink(base);
	return disk_admission_poll(&sink->retention, job->tenant) &&
	       (!sink->file_outputs.count || services_poll_job(&sink->services, job));
}

static void format_profile_stem(char path[static LAYOUT_PATH_SIZE], const struct job *job)
{
	layout_format_profile_stem(path,
				   &(struct layout_profile){
					   .tenant = job->tenant->config.name,
					   .service = job->connection->handshake_request.service,
					   .kind = job->kind,
					   .time_nanos = job->time_nanos,
					   .id = job->id,
				   });
}

static void prepare_job(struct sink *base, struct job *job, struct job_request *request,
			int64_t now)
{
	struct store_sink *sink = get_store_sink(base);
	if (!disk_admission_admit(&sink->retention, job, now))
		return;
	spools_skip_full(&sink->spools, job);
	request->action = JOB_NORMALIZE;
	memcpy(request->tenant, job->tenant->config.name, sizeof(request->tenant));
	format_profile_stem(request->output_spec.path, job);
}

static void record_file(struct sink *base, struct tenant *tenant, uint64_t size)
{
	retention_add_file(&get_store_sink(base)->retention, tenant, size);
}

static void record_output(struct sink *base, struct job *job, const struct output_report *report)
{
	struct store_sink *sink = get_store_sink(base);
	if (sink->pipeline->outputs->items[report->output].is_spool) {
		spools_record_output(&sink->spools, job, report);
	} else if (!report->error.code) {
		record_file(base, job->tenant, report->size);
	} else if (report->error.code == -ENOENT &&
		   job->directory_retry_count++ < sink->file_outputs.count) {
		/* Retention removed the empty directory just before the file was linked. */
		*job_find_output_state(job, report->output) = OUTPUT_UNSENT;
	} else {
		job_reject_for_error(job, REJECTED_DISK, &report->error);
	}
}

static const struct sink_operations operations = {
	.pipeline_sink = &pipeline_store_sink,
	.supports_replay = true,
	.start = start_sink,
	.add_stored_tenants = add_stored_tenants,
	.stop = stop_sink,
	.get_unready_reason = get_unready_reason,
	.run_timers = run_timers,
	.add_tenant = add_tenant,
	.poll_job = poll_job,
	.prepare_job = prepare_job,
	.record_output = record_output,
	.record_plugin_file = record_file,
};

void store_sink_init(struct store_sink *sink)
{
	*sink = (struct store_sink){ .base.operations = &operations };
}

int store_sink_open_spools(struct store_sink *sink, struct settings *settings, struct error *error)
{
	struct data_directories *directories = &sink->retention.directories;
	if (spools_reserve(&sink->spools, &sink->retention, settings->outputs.count))
		return error_set_no_memory(error);
	bool has_store = settings->outputs.count > settings->exports.count;
	if (has_store && settings->exports.count && data_directories_open_spool(directories, error))
		return error_get_code(error);
	return exports_open_spools(&settings->exports, &settings->outputs, directories->spool_path,
				   error);
}

void store_sink_take_outputs(struct store_sink *sink, struct settings *settings)
{
	exports_replace_routes(&sink->spools.exports, &settings->exports, &settings->outputs);
	outputs_free(&sink->outputs);
	sink->outputs = settings->outputs;
	settings->outputs = (struct outputs){};
}

/* Returns the index in `tenant->outputs` of the spool of `route`, or -1 if the tenant had none. */
static int find_old_spool(const struct store_sink *sink, const struct tenant *tenant,
			  const struct route *route)
{
	for (uint32_t i = sink->file_outputs.count; i < tenant->outputs.count; i++) {
		if (strcmp(sink->spools.routes.items[tenant->outputs.indexes[i]]->id, route->id) ==
		    0)
			return (int)i;
	}
	return -1;
}

/* A spool that stays keeps its account, and is not written again by a job that awaits a replay. */
static void renumber_outputs(const struct store_sink *sink, struct tenant *tenant,
			     const struct exports *exports)
{
	int old_indexes[MAX_OUTPUTS];
	uint32_t first = sink->file_outputs.count, count = first;
	FOR_EACH_ROUTE(route, exports) {
		if (tenant_config_uses_route(&tenant->config, route))
			old_indexes[count++] = find_old_spool(sink, tenant, route);
	}
	const struct tenant old_tenant = *tenant;
	for (uint32_t i = first; i < count; i++)
		tenant->spool_accounts[i] = old_indexes[i] < 0
						    ? (struct spool_account){}
						    : old_tenant.spool_accounts[old_indexes[i]];
	struct job *job;
	TAILQ_FOREACH(job, &tenant->jobs, in_tenant) {
		const struct job old_job = *job;
		for (uint32_t i = first; i < count; i++)
			job->output_states[i] = old_indexes[i] < 0
							? OUTPUT_UNSENT
							: old_job.output_states[old_indexes[i]];
	}
	tenant->outputs = list_outputs(sink, exports, &tenant->config);
}

void store_sink_reconfigure(struct store_sink *sink, struct settings *settings)
{
	FOR_EACH_TENANT(tenant, sink->retention.tenants)
		renumber_outputs(sink, tenant, &settings->exports);
	store_sink_take_outputs(sink, settings);
	spools_configure(&sink->spools, sink->pipeline);
	retention_reconfigure(&sink->retention);
	sink->services.worker.timeout = sink->retention.tenants->config->worker_timeout;
}
