#include "daemon/retention.h"

#include "base/log.h"

static constexpr int64_t NEVER = INT64_MAX;
static constexpr int64_t HOUR = 3600 * SECOND;
/* Between two sweeps of one tenant, or after one that failed. */
static constexpr int64_t SWEEP_PAUSE = 20 * MILLISECOND;
static constexpr int64_t SWEEP_RETRY_DELAY = SECOND;
static constexpr int64_t MIN_RECOUNT_DELAY = 100 * MILLISECOND;
static constexpr int64_t RECOUNT_INTERVAL = 10 * SECOND;
/* The most by which the kernel's time of a new file lags the store clock. */
static constexpr int64_t FILE_TIME_LAG = 15 * MILLISECOND;

void retention_request_sweep(struct retention *retention, struct tenant *tenant)
{
	tenant->needs_sweep = retention->has_store;
	retention->next_tenant_check = 0;
}

static void request_all_sweeps(struct retention *retention)
{
	FOR_EACH_TENANT(tenant, retention->tenants)
		retention_request_sweep(retention, tenant);
	retention->next_spool_sweep = retention->next_orphan_sweep = 0;
}

void retention_request_recount(struct retention *retention, int64_t now)
{
	if (now < retention->next_recount)
		return;
	request_all_sweeps(retention);
	retention->next_recount = now + RECOUNT_INTERVAL;
}

static void update_usage_state(struct retention *retention)
{
	volume_set_usage_changing(&retention->volume,
				  retention->unmeasured_count || !retention->are_spools_measured ||
					  (retention->sweep.state == SWEEP_RUNNING &&
					   retention->sweep.type == SWEEP_TENANT));
}

void retention_add_tenant(struct retention *retention, struct tenant *tenant)
{
	retention->unmeasured_count += retention->has_store;
	retention_request_sweep(retention, tenant);
	update_usage_state(retention);
}

void retention_remove_tenant(struct retention *retention, struct tenant *tenant)
{
	retention->unmeasured_count -= retention->has_store && !tenant->earliest_sweep;
	retention->total.files -= tenant->disk.files;
	retention->total.services -= tenant->disk.services;
}

void retention_add_service(struct retention *retention, struct tenant *tenant)
{
	tenant->disk.services++;
	retention->total.services++;
}

bool tenant_is_over_disk_quota(const struct tenant *tenant, uint64_t margin_percent)
{
	const struct tenant_config *config = &tenant->config;
	return tenant->disk.bytes > config->max_disk + config->max_disk / 100 * margin_percent ||
	       tenant->disk.files > config->max_files + config->max_files / 100 * margin_percent;
}

void retention_add_file(struct retention *retention, struct tenant *tenant, uint64_t size)
{
	tenant->stats.stored_bytes += size;
	tenant->disk.bytes += round_up_to_blocks(size);
	tenant->disk.files++;
	retention->total.files++;
	if (tenant->recount_delay)
		tenant->recount_time = clock_get_nanos(CLOCK_MONOTONIC) + tenant->recount_delay;
	volume_add_file(&retention->volume, round_up_to_blocks(size));
	if (!tenant->disk.oldest_time || tenant_is_over_disk_quota(tenant, 0))
		retention->next_tenant_check = 0;
	if (!tenant->disk.oldest_time)
		tenant->disk.oldest_time = store_clock_get_time();
}

static struct spool_account *find_spool_account(struct tenant *tenant, uint32_t output)
{
	for (uint32_t i = 0; i < tenant->outputs.count; i++) {
		if (tenant->outputs.indexes[i] == output)
			return &tenant->spool_accounts[i];
	}
	return nullptr;
}

void retention_add_spool_bytes(struct retention *retention, struct tenant *tenant, uint32_t output,
			       int64_t bytes)
{
	struct spool_account *account = find_spool_account(tenant, output);
	if (account)
		account->bytes += bytes;
	if (bytes > 0 && retention->volume.report.is_spool_on_store_volume)
		volume_add_file(&retention->volume, (uint64_t)bytes);
	retention->has_spool_changed = true;
}

/* Starting sweeps */

static struct sweep_quota get_quota(const struct retention *retention, const struct tenant *tenant,
				    enum dimension dimension)
{
	bool is_bytes = dimension == DIMENSION_BYTES;
	uint64_t max = is_bytes ? tenant->config.max_disk : tenant->config.max_files;
	/* A tenth more than needed, or each new file would cause a sweep. */
	struct sweep_quota quota = { max, max - max / 10 };

	struct eviction_plan plan = retention->volume.dimensions[dimension].plan;
	uint64_t spooled = volume_get_spooled_amount(&retention->volume, tenant, dimension);
	uint64_t share = plan.share - MIN(spooled, plan.share),
		 level = plan.level - MIN(spooled, plan.level);
	return share < max ? (struct sweep_quota){ share, MIN(level, quota.target) } : quota;
}

static struct sweep_limits get_limits(const struct retention *retention,
				      const struct tenant *tenant, int64_t now)
{
	int64_t store_time = store_clock_get_time(),
		oldest_job_time = tenant_get_oldest_job_time(tenant);
	/* However long its backlog, a tenant must not outgrow its quota. */
	int64_t protected_age = oldest_job_time ? MIN(now - oldest_job_time, SECOND) : 0;
	return (struct sweep_limits){
		.bytes = get_quota(retention, tenant, DIMENSION_BYTES),
		.files = get_quota(retention, tenant, DIMENSION_FILES),
		.expired_before = store_clock_subtract(&retention->directories.clock, store_time,
						       tenant->config.max_age),
		.protected_from = store_time - protected_age - FILE_TIME_LAG,
		.counted_before = store_time,
	};
}

static void start_sweep(struct retention *retention, enum sweep_type type, struct tenant *tenant,
			int64_t now)
{
	struct sweep_request request = { .type = type };
	if (tenant) {
		memcpy(request.tenant, tenant->config.name, sizeof(request.tenant));
		request.limits = get_limits(retention, tenant, now);
	}
	if (request_worker_send(&retention->worker, &request, sizeof(request), now)) {
		retention->are_spools_measured = true; /* or jobs would wait for the worker */
		return;
	}

	retention->sweep.state = SWEEP_RUNNING;
	retention->sweep.type = type;
	retention->sweep.tenant = tenant;
	retention->sweep.start_time = now;
	vector_clear(&retention->sweep.orphans);
	update_usage_state(retention);
	if (tenant) {
		retention->sweep.usage = tenant->disk;
		tenant->needs_sweep = false;
	} else if (type == SWEEP_SPOOLS) {
		retention->has_spool_changed = false;
		FOR_EACH_TENANT(each, retention->tenants) {
			for (uint32_t i = 0; i < each->outputs.count; i++)
				each->spool_accounts[i].correction = -each->spool_accounts[i].bytes;
		}
	}
}

static int64_t get_expiry_sweep_time(const struct retention *retention, const struct tenant *tenant,
				     int64_t now)
{
	if (!tenant->disk.oldest_time)
		return NEVER;
	/* A hundredth late, so that one sweep removes many files. */
	int64_t age = MIN(tenant->config.max_age, INT64_MAX / 2) / 100 * 101;
	int64_t expired_before =
		store_clock_subtract(&retention->directories.clock, store_clock_get_time(), age);
	if (!expired_before)
		return now + HOUR;
	return MAX(now + MIN(tenant->disk.oldest_time - expired_before, HOUR),
		   tenant->earliest_sweep);
}

/* Returns the monotonic time at which the tenant should be swept, or NEVER. */
static int64_t get_sweep_time(const struct retention *retention, const struct tenant *tenant,
			      int64_t now)
{
	if (tenant->needs_sweep || volume_is_over_share(&retention->volume, tenant) ||
	    (tenant->disk.oldest_time && tenant_is_over_disk_quota(tenant, 0)))
		return tenant->earliest_sweep;
	if (tenant->recount_delay)
		return MAX(MIN(tenant->recount_time, get_expiry_sweep_time(retention, tenant, now)),
			   tenant->earliest_sweep);
	return get_expiry_sweep_time(retention, tenant, now);
}

static void start_due_tenant_sweep(struct retention *retention, int64_t now)
{
	struct tenant *selected = nullptr;
	retention->next_tenant_check = NEVER;
	FOR_EACH_TENANT(tenant, retention->tenants) {
		int64_t time = get_sweep_time(retention, tenant, now);
		retention->next_tenant_check = MIN(retention->next_tenant_check, time);
		if (time <= now && (!selected || tenant->earliest_sweep < selected->earliest_sweep))
			selected = tenant;
	}
	if (selected)
		start_sweep(retention, SWEEP_TENANT, selected, now);
}

/* Applying reports */

/* `amount` more was counted than a sweep found. */
static void correct_capacity(struct retention *retention, enum dimension dimension, int64_t amount)
{
	if (amount > 0)
		capacity_correct(&retention->volume.dimensions[dimension].capacity,
				 (uint64_t)amount);
}

static void apply_tenant_result(struct retention *retention, struct tenant *tenant,
				const struct sweep_result *result)
{
	/* Files that were stored during the sweep are not in `result`, and stay counted. */
	struct disk_usage *usage = &tenant->disk, before = retention->sweep.usage,
			  after = result->remaining;
	bool has_new_files = usage->files != before.files;
	tenant->needs_sweep |=
		usage->services != before.services; /* these may be in `result` too */
	usage->bytes += after.bytes - before.bytes;
	usage->files += after.files - before.files;
	usage->services += after.services - before.services;
	usage->oldest_time =
		after.oldest_time || !has_new_files ? after.oldest_time : store_clock_get_time();
	retention->total.files += after.files - before.files;
	retention->total.services += after.services - before.services;
	tenant->stats.expired_files += result->expired_count;
	tenant->stats.evicted_files += result->evicted_count;

	correct_capacity(retention, DIMENSION_BYTES,
			 (int64_t)(before.bytes - after.bytes - result->removed_bytes));
	correct_capacity(retention, DIMENSION_FILES,
			 (int64_t)(before.files - after.files - result->expired_count -
				   result->evicted_count));
}

static void finish_tenant_sweep(struct retention *retention, const struct sweep_report *report,
				int64_t now)
{
	struct tenant *tenant = retention->sweep.tenant;
	retention->unmeasured_count -= !tenant->earliest_sweep;
	tenant->earliest_sweep = now + (report->error_code ? SWEEP_RETRY_DELAY : SWEEP_PAUSE);
	retention->next_tenant_check = 0;
	/* A file that was in flight at the start is in the result, and is also counted when
	 * reported. */
	bool has_overlapped =
		tenant->running_cost || tenant->disk.files != retention->sweep.usage.files;
	tenant->recount_delay =
		has_overlapped ? MAX(MIN_RECOUNT_DELAY, 20 * (now - retention->sweep.start_time))
			       : 0;
	tenant->recount_time = now + tenant->recount_delay;
	if (!report->error_code) {
		apply_tenant_result(retention, tenant, &report->result);
		return;
	}
	tenant_log(tenant, "cannot sweep the tenant's directory: %s",
		   strerror(-report->error_code));
	tenant->needs_sweep = true;
	tenant->disk.oldest_time = 0; /* so that no job waits for its eviction */
}

/* Returns whether any spool has files. */
static bool apply_spool_corrections(struct retention *retention)
{
	int64_t total_correction = 0;
	bool has_files = false;
	FOR_EACH_TENANT(tenant, retention->tenants) {
		for (uint32_t i = 0; i < tenant->outputs.count; i++) {
			struct spool_account *account = &tenant->spool_accounts[i];
			account->bytes += account->correction;
			total_correction += account->correction;
			has_files |= account->bytes != 0;
		}
	}
	if (retention->volume.report.is_spool_on_store_volume)
		correct_capacity(retention, DIMENSION_BYTES, -total_correction);
	return has_files;
}

static void finish_spool_sweep(struct retention *retention, int error_code, int64_t now)
{
	retention->has_spool_changed |= error_code || apply_spool_corrections(retention);
	retention->are_spools_measured = true;
	if (error_code)
		log_line("cannot sweep the spools in %s: %s", retention->directories.spool_path,
			 strerror(-error_code));
	else
		orphans_replace(&retention->tenants->orphans, ORPHAN_SPOOL,
				&retention->sweep.orphans);

	/* A large spool is swept less often, so that its sweeps take at most 5% of the time. */
	int64_t pause =
		MAX(error_code ? 60 * SECOND : SECOND, 20 * (now - retention->sweep.start_time));
	int64_t expiry_interval = vector_is_empty(&retention->sweep.orphans)
					  ? HOUR
					  : retention->tenants->config->defaults.max_age / 100;
	retention->earliest_spool_sweep = now + pause;
	retention->next_spool_sweep = now + MAX(pause, MIN(expiry_interval, HOUR));
}

static void finish_sweep(struct retention *retention, const struct sweep_report *report,
			 int64_t now)
{
	if (retention->sweep.type == SWEEP_TENANT) {
		finish_tenant_sweep(retention, report, now);
	} else if (retention->sweep.type == SWEEP_SPOOLS) {
		finish_spool_sweep(retention, report->error_code, now);
	} else {
		orphans_replace(&retention->tenants->orphans, ORPHAN_TENANT,
				&retention->sweep.orphans);
		retention->next_orphan_sweep = now + HOUR;
	}
	retention->sweep.state = SWEEP_FINISHED;
	update_usage_state(retention);
	volume_request_measurement(&retention->volume);
}

static void record_spool_usage(struct retention *retention, const struct sweep_report *report)
{
	struct tenant *tenant = tenant_find_by_name(retention->tenants, report->name);
	struct spool_account *account =
		tenant ? find_spool_account(tenant, report->output) : nullptr;
	if (account)
		account->correction += (int64_t)report->result.remaining.bytes;
}

static void record_orphan(struct retention *retention, const struct sweep_report *report)
{
	struct orphan orphan = {
		.type = report->type == SWEEP_REPORT_ORPHANED_SPOOL ? ORPHAN_SPOOL : ORPHAN_TENANT,
		.bytes = report->result.remaining.bytes,
		.files = report->result.remaining.files,
		.expired_files = report->result.expired_count,
	};
	memcpy(orphan.name, report->name, sizeof(orphan.name));
	vector_push(&retention->sweep.orphans, orphan);
}

static void on_worker_message(struct watch *control)
{
	struct retention *retention =
		container_of(control, struct retention, worker.process.control);
	struct sweep_report report;
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	if (!request_worker_receive(&retention->worker, &report, sizeof(report), now))
		return;
	if (report.type == SWEEP_REPORT_DONE) {
		request_worker_complete(&retention->worker);
		finish_sweep(retention, &report, now);
	} else if (report.type == SWEEP_REPORT_SPOOL) {
		record_spool_usage(retention, &report);
	} else {
		record_orphan(retention, &report);
	}
}

static void on_volume_measured(struct volume *volume)
{
	struct retention *retention = container_of(volume, struct retention, volume);
	if (retention->sweep.state == SWEEP_FINISHED)
		retention->sweep.state = SWEEP_IDLE;
	if (volume->report.were_directories_restored)
		request_all_sweeps(retention);
	for (enum dimension i = 0; i < DIMENSION_COUNT; i++) {
		if (volume->dimensions[i].plan.share != NO_EVICTION.share)
			retention->next_tenant_check = 0;
	}
}

/* Life cycle */

static int64_t get_next_spool_sweep(const struct retention *retention)
{
	return retention->has_spool_changed
		       ? MIN(retention->earliest_spool_sweep, retention->next_spool_sweep)
		       : retention->next_spool_sweep;
}

static void start_due_sweep(struct retention *retention, int64_t now)
{
	if (now >= get_next_spool_sweep(retention))
		start_sweep(retention, SWEEP_SPOOLS, nullptr, now);
	else if (now >= retention->next_tenant_check)
		start_due_tenant_sweep(retention, now);
	if (retention->sweep.state != SWEEP_RUNNING && retention->has_store &&
	    now >= retention->next_orphan_sweep)
		start_sweep(retention, SWEEP_ORPHANED_TENANTS, nullptr, now);
}

int64_t retention_run_timers(struct retention *retention, int64_t now)
{
	request_worker_run_timers(&retention->worker, now);
	bool has_failed = retention->sweep.state == SWEEP_RUNNING && !retention->worker.is_busy;
	if (has_failed)
		finish_sweep(retention, &(struct sweep_report){ .error_code = -ECANCELED }, now);

	/* A measurement between two sweeps sees exact usage. After an error, another daemon may
	 * have the lock. */
	const struct volume *volume = &retention->volume;
	bool is_measuring = volume->worker.is_busy || (retention->sweep.state == SWEEP_FINISHED &&
						       volume->worker.process.pid);
	bool can_sweep = retention->sweep.state != SWEEP_RUNNING && !is_measuring &&
			 !volume->report.error.code;
	if (can_sweep)
		start_due_sweep(retention, now);

	int64_t deadline = volume_run_timers(&retention->volume, now);
	int64_t times[] = { retention->next_tenant_check, get_next_spool_sweep(retention),
			    retention->next_orphan_sweep };
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		deadline =
			deadline_min(deadline, times[i] > now && times[i] != NEVER ? times[i] : 0);
	return has_failed ? now
			  : deadline_min(deadline,
					 request_worker_get_deadline(&retention->worker, now));
}

int retention_start(struct retention *retention, struct tenant_table *tenants,
		    const struct pipeline *pipeline)
{
	struct retention_worker_setup *setup = &retention->setup;
	setup->config = tenants->config;
	setup->directories = &retention->directories;
	for (const struct format *format = formats; format->encoder.name; format++)
		vector_push(&setup->extensions, format->encoder.extension);
	for (uint32_t i = 0; i < pipeline->outputs->count; i++) {
		const struct output *output = &pipeline->outputs->items[i];
		retention->has_store |= !output->is_spool;
		vector_push(&setup->extensions, output->extension);
	}

	retention->tenants = tenants;
	retention->worker = (struct request_worker){
		.plan = { .name = "sp-retention",
			  .main = retention_worker_main,
			  .argument = setup,
			  .keep = &retention->directories.primary.directory,
			  .memory_limit = pipeline->memory_limit },
		.loop = pipeline->loop,
		.timeout = tenants->config->worker_timeout,
		.on_message = on_worker_message,
	};
	volume_init(&retention->volume, tenants, &retention->directories, pipeline->loop);
	retention->volume.on_measured = on_volume_measured;
	update_usage_state(retention);
	return vector_has_failed(&setup->extensions) ? -ENOMEM : 0;
}

void retention_reconfigure(struct retention *retention)
{
	if (retention->sweep.state == SWEEP_RUNNING && retention->sweep.tenant)
		retention_request_sweep(retention, retention->sweep.tenant);
	retention->sweep.state = SWEEP_IDLE;
	request_worker_reset(&retention->worker);
	retention->worker.timeout = retention->tenants->config->worker_timeout;
	retention->worker.plan.memory_limit = retention->tenants->config->max_worker_memory;
	retention->next_tenant_check = retention->next_spool_sweep = retention->next_orphan_sweep =
		0;
	volume_reconfigure(&retention->volume, &retention->directories);
	update_usage_state(retention);
}

void retention_stop(struct retention *retention)
{
	worker_stop(&retention->worker.process);
	volume_stop(&retention->volume);
	vector_free(&retention->setup.extensions);
	vector_free(&retention->setup.destination_ids);
	vector_free(&retention->sweep.orphans);
}
