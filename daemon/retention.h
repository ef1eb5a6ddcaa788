/*
 * Enforces max_age, max_disk, max_files and each tenant's share of the volume. Usage is added up as
 * files are written, and each sweep of the retention worker corrects it.
 */
#pragma once

#include "daemon/job.h"
#include "daemon/retention_worker.h"
#include "daemon/volume.h"
#include "supervisor/pipeline.h"

struct retention {
	/* Set by the owner before retention_start(), which adds the rest of `setup`. */
	struct data_directories directories;
	struct retention_worker_setup setup;

	struct tenant_table *tenants;
	bool has_store; /* false if the daemon only exports */
	struct volume volume;
	struct disk_usage total;
	uint64_t unmeasured_count; /* of tenants that have not been swept yet */
	bool are_spools_measured, has_spool_changed;

	struct request_worker worker;
	struct {
		enum {
			SWEEP_IDLE,
			SWEEP_RUNNING,
			SWEEP_FINISHED, /* and the volume has not been measured since */
		} state;
		enum sweep_type type;
		struct tenant *tenant;
		struct disk_usage usage; /* the tenant's, at the start */
		int64_t start_time;
		orphan_vector orphans; /* found so far */
	} sweep;
	int64_t next_tenant_check, next_spool_sweep, next_orphan_sweep, next_recount;
	int64_t earliest_spool_sweep; /* replaces `next_spool_sweep` if a spool has changed */
};

/* Returns 0 or -ENOMEM. */
[[nodiscard]] int retention_start(struct retention *retention, struct tenant_table *tenants,
				  const struct pipeline *pipeline);
void retention_stop(struct retention *retention);

/* Call after the settings changed. Abandons the current sweep, which has the old limits. */
void retention_reconfigure(struct retention *retention);

void retention_add_tenant(struct retention *retention, struct tenant *tenant);
void retention_remove_tenant(struct retention *retention, struct tenant *tenant);
void retention_add_service(struct retention *retention, struct tenant *tenant);
void retention_add_file(struct retention *retention, struct tenant *tenant, uint64_t size);

/* Adds `bytes`, which is negative for a file that has left, to the tenant's spool of `output`. */
void retention_add_spool_bytes(struct retention *retention, struct tenant *tenant, uint32_t output,
			       int64_t bytes);

/* Measures the tenant's files again. */
void retention_request_sweep(struct retention *retention, struct tenant *tenant);

/* Sweeps everything again, since files may have been removed by hand. Rate-limited. */
void retention_request_recount(struct retention *retention, int64_t now);

/* Whether the tenant exceeds its max_disk or max_files by more than `margin_percent`. */
bool tenant_is_over_disk_quota(const struct tenant *tenant, uint64_t margin_percent);

/* Returns the next deadline, or 0. */
int64_t retention_run_timers(struct retention *retention, int64_t now);
