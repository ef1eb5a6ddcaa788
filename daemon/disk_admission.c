#include "daemon/disk_admission.h"

#include <inttypes.h>

#include "base/values.h"

static bool is_at_max_files(const struct retention *retention)
{
	return retention->total.files >= retention->tenants->config->max_files;
}

static bool is_eviction_pending(const struct retention *retention)
{
	FOR_EACH_TENANT(tenant, retention->tenants) {
		if (volume_is_over_share(&retention->volume, tenant))
			return true;
	}
	return false;
}

/* Whether the tenant writes faster than its old files are removed. */
static bool is_ahead_of_eviction(const struct retention *retention, const struct tenant *tenant)
{
	const struct volume *volume = &retention->volume;
	if (retention->sweep.state == SWEEP_RUNNING && retention->sweep.tenant == tenant &&
	    tenant_is_over_disk_quota(tenant, 25))
		return true;
	bool is_low = volume_is_low(volume, DIMENSION_BYTES, 50) ||
		      volume_is_low(volume, DIMENSION_FILES, 50);
	return is_low && volume_is_over_share(volume, tenant);
}

/* The cost of the running jobs is an estimate of their files' size. */
static bool could_running_jobs_fill_volume(const struct volume *volume, const struct tenant *tenant)
{
	int64_t running_bytes = (int64_t)(tenant->running_cost * tenant->outputs.count);
	return running_bytes && running_bytes > volume_get_available(volume, DIMENSION_BYTES);
}

bool disk_admission_poll(struct retention *retention, const struct tenant *tenant)
{
	struct volume *volume = &retention->volume;
	if (!volume_poll(volume))
		return false;
	if (volume->report.error.code)
		return true; /* to be rejected */
	if (!retention->are_spools_measured || is_ahead_of_eviction(retention, tenant) ||
	    could_running_jobs_fill_volume(volume, tenant))
		return false;

	/* A profile is rejected only once it is certain that no sweep will make space for it. */
	bool is_full = volume_is_low(volume, DIMENSION_BYTES, 0) ||
		       volume_is_low(volume, DIMENSION_FILES, 50) || is_at_max_files(retention);
	return !is_full || volume->state != MEASUREMENT_FRESH ||
	       (volume->is_settled && !volume->dimensions[DIMENSION_FILES].added &&
		!is_eviction_pending(retention));
}

bool disk_admission_admit(struct retention *retention, struct job *job, int64_t now)
{
	const struct volume *volume = &retention->volume;
	if (volume->report.error.code) {
		job_reject(job, REJECTED_DISK, "%s", volume->report.error.message);
	} else if (volume_is_low(volume, DIMENSION_BYTES, 0)) {
		const struct space *space = &volume->dimensions[DIMENSION_BYTES].space;
		job_reject(job, REJECTED_DISK, "the volume has %s free, and min_free_disk is %s",
			   format_size(space->free).text, format_size(space->reserve).text);
	} else if (is_at_max_files(retention)) {
		job_reject(job, REJECTED_DISK, "the host is at its max_files of %" PRIu64,
			   retention->tenants->config->max_files);
		retention_request_recount(retention, now);
	}
	return !job->is_rejected;
}
