#include "daemon/compactor.h"

#include "compaction/store_walk.h"
#include "daemon/config_value.h"

/* The longest time between two runs for one tenant. */
static constexpr int64_t MAX_RUN_INTERVAL = 600 * SECOND;
/* How soon a changed compact_after takes effect, and a run that could not start is retried. */
static constexpr int64_t MAX_CHECK_INTERVAL = 10 * SECOND;
/* Replaces worker_timeout, because a busy host may starve a process at idle priority for long. */
static constexpr int64_t WORKER_TIMEOUT = 600 * SECOND;

/* Returns nullptr if a reload has removed the tenant. */
static struct tenant *find_current_tenant(const struct compactor *compactor)
{
	FOR_EACH_TENANT(tenant, compactor->retention->tenants) {
		if (strcmp(tenant->config.name, compactor->tenant) == 0)
			return tenant;
	}
	return nullptr;
}

static void log_report(struct tenant *tenant, const struct compactor_report *report)
{
	const struct compaction_result *result = &report->result;
	if (result->error_count)
		tenant_log(tenant, "compaction failed: %s", report->first_error);
	else if (result->skipped_files > tenant->skipped_compaction_files)
		tenant_log(tenant, "compaction left %llu old file%s unchanged; the first is %s",
			   (unsigned long long)result->skipped_files,
			   get_plural_suffix(result->skipped_files), report->first_skip);
	tenant->skipped_compaction_files = result->skipped_files;
}

/* `report` is nullptr if the worker exited or stalled. */
static void finish_run(struct compactor *compactor, const struct compactor_report *report)
{
	struct tenant *tenant = find_current_tenant(compactor);
	compactor->tenant[0] = '\0';
	compactor->next_check = 0;
	if (!tenant)
		return;
	if (report)
		log_report(tenant, report);
	if (!report || report->result.segments || report->result.removed_files)
		retention_request_sweep(compactor->retention, tenant);
}

static void on_worker_message(struct watch *control)
{
	struct compactor *compactor =
		container_of(control, struct compactor, worker.process.control);
	struct compactor_report report;
	if (!request_worker_receive(&compactor->worker, &report, sizeof(report),
				    clock_get_nanos(CLOCK_MONOTONIC)))
		return;
	request_worker_complete(&compactor->worker);
	finish_run(compactor, &report);
}

static void start_run(struct compactor *compactor, struct tenant *tenant, int64_t now)
{
	int64_t age = tenant->config.compact_after;
	struct compactor_request request = {
		.cutoff = { compaction_get_cutoff_time(clock_get_nanos(CLOCK_REALTIME), age),
			    store_clock_get_time() - age },
	};
	memcpy(request.tenant, tenant->config.name, sizeof(request.tenant));
	if (request_worker_send(&compactor->worker, &request, sizeof(request), now))
		return;
	memcpy(compactor->tenant, request.tenant, sizeof(compactor->tenant));
	tenant->compaction_time = now;
}

static int64_t get_due_time(const struct tenant *tenant)
{
	int64_t age = tenant->config.compact_after;
	return age == DURATION_NEVER ? INT64_MAX
				     : tenant->compaction_time + MIN(age, MAX_RUN_INTERVAL);
}

/* Selects the tenant that has been due for the longest time. */
static void start_due_run(struct compactor *compactor, int64_t now)
{
	struct tenant *selected = nullptr;
	compactor->next_check = now + MAX_CHECK_INTERVAL;
	FOR_EACH_TENANT(tenant, compactor->retention->tenants) {
		if (!tenant->disk.files && get_due_time(tenant) <= now)
			tenant->compaction_time = now;
		int64_t due_time = get_due_time(tenant);
		if (due_time > now)
			compactor->next_check = MIN(compactor->next_check, due_time);
		else if (!selected || due_time < get_due_time(selected))
			selected = tenant;
	}
	/* After an error of the volume, another daemon may have the store's lock. */
	if (selected && !compactor->retention->volume.report.error.code)
		start_run(compactor, selected, now);
}

void compactor_add_tenant(struct compactor *compactor, struct tenant *tenant)
{
	/* The first run waits too, so that it does not compete with the backlog of a restart. */
	tenant->compaction_time = clock_get_nanos(CLOCK_MONOTONIC);
	compactor->next_check = 0;
}

int64_t compactor_run_timers(struct compactor *compactor, int64_t now)
{
	if (!compactor->retention->has_store)
		return 0;
	request_worker_run_timers(&compactor->worker, now);
	if (*compactor->tenant && !compactor->worker.is_busy)
		finish_run(compactor, nullptr);
	if (!compactor->worker.is_busy && now >= compactor->next_check)
		start_due_run(compactor, now);
	return compactor->worker.is_busy ? request_worker_get_deadline(&compactor->worker, now)
					 : compactor->next_check;
}

int compactor_init(struct compactor *compactor, struct retention *retention,
		   const struct pipeline *pipeline)
{
	compactor->retention = retention;
	compactor->setup.directories = &retention->directories;
	for (uint32_t i = 0; i < pipeline->outputs->count; i++) {
		const struct output *output = &pipeline->outputs->items[i];
		if (output->plugin)
			vector_push(&compactor->setup.plugin_extensions, output->extension);
	}
	compactor->worker = (struct request_worker){
		.plan = { .name = "sp-compactor",
			  .main = compactor_worker_main,
			  .argument = &compactor->setup,
			  .keep = &retention->directories.primary.directory,
			  .memory_limit = pipeline->memory_limit },
		.loop = pipeline->loop,
		.timeout = WORKER_TIMEOUT,
		.on_message = on_worker_message,
	};
	return vector_has_failed(&compactor->setup.plugin_extensions) ? -ENOMEM : 0;
}

void compactor_stop(struct compactor *compactor)
{
	worker_stop(&compactor->worker.process);
	vector_free(&compactor->setup.plugin_extensions);
}
