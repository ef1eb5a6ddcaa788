#include "daemon/volume.h"

#include "base/log.h"

static constexpr int64_t MEASUREMENT_LIFETIME = 50 * MILLISECOND;
static constexpr int64_t MAX_MEASUREMENT_WAIT = SECOND;
/* An idle daemon still restores its locks and saves the store clock. */
static constexpr int64_t IDLE_MEASUREMENT_INTERVAL = 10 * SECOND;

static uint64_t get_stored_amount(const struct tenant *tenant, enum dimension dimension)
{
	return dimension == DIMENSION_BYTES ? tenant->disk.bytes : tenant->disk.files;
}

uint64_t volume_get_spooled_amount(const struct volume *volume, const struct tenant *tenant,
				   enum dimension dimension)
{
	bool is_counted = dimension == DIMENSION_BYTES && volume->report.is_spool_on_store_volume;
	return is_counted ? tenant_get_spool_bytes(tenant) : 0;
}

static uint64_t get_used_amount(const struct volume *volume, const struct tenant *tenant,
				enum dimension dimension)
{
	return get_stored_amount(tenant, dimension) +
	       volume_get_spooled_amount(volume, tenant, dimension);
}

bool volume_is_over_share(const struct volume *volume, const struct tenant *tenant)
{
	for (enum dimension i = 0; tenant->disk.oldest_time && i < DIMENSION_COUNT; i++) {
		if (get_used_amount(volume, tenant, i) > volume->dimensions[i].plan.share)
			return true;
	}
	return false;
}

static struct eviction_plan plan_eviction(const struct volume *volume, enum dimension dimension,
					  uint64_t limit)
{
	VECTOR(uint64_t) usages = {};
	FOR_EACH_TENANT(tenant, volume->tenants) {
		uint64_t used = get_used_amount(volume, tenant, dimension);
		if (used)
			vector_push(&usages, used);
	}
	struct eviction_plan plan = NO_EVICTION;
	if (!vector_is_empty(&usages) && !vector_has_failed(&usages))
		plan = capacity_plan_eviction(limit, usages.items, vector_get_count(&usages));
	vector_free(&usages);
	return plan;
}

static struct space complete_byte_space(const struct config *config, struct space space,
					uint64_t used)
{
	space.used = used;
	if (!space.total) /* the file system reports no size */
		space.free = INT64_MAX;
	else
		space.reserve = config->has_min_free_disk ? config->min_free_disk
							  : MIN(space.total / 20, GIB);
	return space;
}

static struct space complete_file_space(const struct config *config, struct space inodes,
					uint64_t used)
{
	struct space space = { config->max_files, config->max_files - MIN(used, config->max_files),
			       .used = used };
	if (inodes.total) {
		space.total = MIN(space.total, inodes.total);
		space.free = MIN(space.free, inodes.free);
	}
	return space;
}

static void apply_report(struct volume *volume)
{
	const struct config *config = volume->tenants->config;
	const struct volume_report *report = &volume->report;
	const struct volume_snapshot *snapshot = &volume->snapshot;
	uint64_t spool_bytes = report->is_spool_on_store_volume ? snapshot->spool_bytes : 0;
	volume->dimensions[DIMENSION_BYTES].space = complete_byte_space(
		config, report->bytes, snapshot->used[DIMENSION_BYTES] + spool_bytes);
	volume->dimensions[DIMENSION_FILES].space =
		complete_file_space(config, report->inodes, snapshot->used[DIMENSION_FILES]);
	volume->spool_space =
		report->is_spool_on_store_volume
			? volume->dimensions[DIMENSION_BYTES].space
			: complete_byte_space(config, report->spool_bytes, snapshot->spool_bytes);

	bool is_usage_known = !snapshot->is_usage_changing && !report->were_directories_restored;
	volume->is_settled = is_usage_known && !snapshot->has_running_jobs;
	for (enum dimension i = 0; i < DIMENSION_COUNT; i++) {
		struct volume_dimension *dimension = &volume->dimensions[i];
		dimension->added -= snapshot->added[i];
		if (!is_usage_known)
			continue;
		uint64_t limit = capacity_observe(&dimension->capacity, &dimension->space);
		dimension->plan = limit ? plan_eviction(volume, i, limit) : NO_EVICTION;
	}
}

static void set_state(struct volume *volume, enum measurement_state state, int64_t deadline)
{
	volume->state = state;
	volume->state_deadline = deadline;
}

static void on_worker_message(struct watch *control)
{
	struct volume *volume = container_of(control, struct volume, worker.process.control);
	struct volume_report report;
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	if (!request_worker_receive(&volume->worker, &report, sizeof(report), now)) {
		volume_request_measurement(volume);
		return;
	}
	request_worker_complete(&volume->worker);
	if (report.error.code && report.error.code != volume->report.error.code)
		log_line("%s", report.error.message);
	if (report.were_directories_restored)
		log_line("the data directory or its lock was missing, and has been created");
	volume->report = report;
	apply_report(volume);
	set_state(volume, MEASUREMENT_FRESH, now + MEASUREMENT_LIFETIME);
	volume->on_measured(volume);
}

void volume_init(struct volume *volume, const struct tenant_table *tenants,
		 struct data_directories *directories, struct loop *loop)
{
	*volume = (struct volume){
		.tenants = tenants,
		.worker = { .plan = { .name = "sp-volume",
				      .main = volume_worker_main,
				      .argument = directories,
				      .keep = volume->kept_fds,
				      .keep_count = ARRAY_SIZE(volume->kept_fds) },
			    .loop = loop,
			    .timeout = tenants->config->worker_timeout,
			    .on_message = on_worker_message },
		.kept_fds = { directories->primary.directory, directories->primary.fd,
			      directories->spool.directory, directories->spool.fd },
		.spool_space.free = INT64_MAX,
	};
	for (enum dimension i = 0; i < DIMENSION_COUNT; i++)
		volume->dimensions[i] =
			(struct volume_dimension){ .space.free = INT64_MAX, .plan = NO_EVICTION };
}

void volume_reconfigure(struct volume *volume, const struct data_directories *directories)
{
	volume->worker.timeout = volume->tenants->config->worker_timeout;
	volume->kept_fds[2] = directories->spool.directory;
	volume->kept_fds[3] = directories->spool.fd;
	request_worker_reset(&volume->worker);
	/* The eviction plans follow from the old limits. */
	for (enum dimension i = 0; i < DIMENSION_COUNT; i++)
		volume->dimensions[i].plan = NO_EVICTION;
	set_state(volume, MEASUREMENT_STALE, 0);
	volume_request_measurement(volume);
}

void volume_set_usage_changing(struct volume *volume, bool is_changing)
{
	volume->is_usage_changing = is_changing;
	/* A measurement in progress would pair the usage before a sweep with the space after it. */
	volume->snapshot.is_usage_changing |= is_changing;
	/* The last one predates the space that the sweep frees, so it must not reject a profile. */
	volume->is_settled &= !is_changing;
}

void volume_stop(struct volume *volume)
{
	worker_stop(&volume->worker.process);
}

void volume_request_measurement(struct volume *volume)
{
	volume->next_measurement = 0;
}

bool volume_poll(struct volume *volume)
{
	if (volume->state == MEASUREMENT_STALE) {
		set_state(volume, MEASUREMENT_AWAITED,
			  clock_get_nanos(CLOCK_MONOTONIC) + MAX_MEASUREMENT_WAIT);
		volume_request_measurement(volume);
	}
	/* Without a deadline the wait has timed out, and jobs go on with the last measurement. */
	return volume->state == MEASUREMENT_FRESH || !volume->state_deadline;
}

void volume_add_file(struct volume *volume, uint64_t bytes)
{
	volume->dimensions[DIMENSION_BYTES].added += bytes;
	volume->dimensions[DIMENSION_FILES].added++;
	/* Measuring before the last measurement is stale keeps a stream of jobs from waiting. */
	bool is_fresh = volume->state == MEASUREMENT_FRESH;
	bool is_filling = volume_is_low(volume, DIMENSION_BYTES, 100) ||
			  volume_is_low(volume, DIMENSION_FILES, 100);
	if (!is_fresh || is_filling)
		volume_request_measurement(volume);
	else if (!volume->worker.is_busy)
		volume->next_measurement = MIN(volume->next_measurement,
					       volume->state_deadline - MEASUREMENT_LIFETIME / 2);
}

int64_t volume_get_available(const struct volume *volume, enum dimension dimension)
{
	const struct volume_dimension *state = &volume->dimensions[dimension];
	return (int64_t)(MIN(state->space.free, INT64_MAX) - state->space.reserve - state->added);
}

bool volume_is_low(const struct volume *volume, enum dimension dimension, uint64_t headroom_percent)
{
	uint64_t headroom = space_get_headroom(&volume->dimensions[dimension].space);
	return volume_get_available(volume, dimension) <
	       (int64_t)(headroom * headroom_percent / 100);
}

static struct volume_snapshot take_snapshot(const struct volume *volume)
{
	struct volume_snapshot snapshot = { .is_usage_changing = volume->is_usage_changing };
	for (enum dimension i = 0; i < DIMENSION_COUNT; i++)
		snapshot.added[i] = volume->dimensions[i].added;
	FOR_EACH_TENANT(tenant, volume->tenants) {
		snapshot.used[DIMENSION_BYTES] += tenant->disk.bytes;
		snapshot.used[DIMENSION_FILES] += tenant->disk.files;
		snapshot.spool_bytes += tenant_get_spool_bytes(tenant);
		snapshot.has_running_jobs |= tenant->running_cost > 0;
	}
	return snapshot;
}

int64_t volume_run_timers(struct volume *volume, int64_t now)
{
	bool has_state_expired = volume->state_deadline && now >= volume->state_deadline;
	if (has_state_expired)
		set_state(volume,
			  volume->state == MEASUREMENT_FRESH ? MEASUREMENT_STALE
							     : MEASUREMENT_AWAITED,
			  0);
	request_worker_run_timers(&volume->worker, now);
	if (!volume->worker.is_busy && now >= volume->next_measurement &&
	    !request_worker_send(&volume->worker, "", 1, now)) {
		volume->snapshot = take_snapshot(volume);
		volume->next_measurement = now + IDLE_MEASUREMENT_INTERVAL;
	}

	/* After a change of state, the waiting jobs must be polled again. */
	int64_t deadline = has_state_expired ? now : volume->state_deadline;
	if (volume->next_measurement > now)
		deadline = deadline_min(deadline, volume->next_measurement);
	return deadline_min(deadline, request_worker_get_deadline(&volume->worker, now));
}
