/*
 * The daemon's view of the store's volume: the latest measurement of the volume worker, the writes
 * since then, and the eviction that the two call for.
 */
#pragma once

#include "daemon/request_worker.h"
#include "daemon/tenant.h"
#include "daemon/volume_worker.h"
#include "storage/data_directories.h"

/* What a volume can run out of. The host's max_files counts as a limit of the volume. */
enum dimension {
	DIMENSION_BYTES,
	DIMENSION_FILES,
	DIMENSION_COUNT,
};

enum measurement_state {
	MEASUREMENT_STALE,
	MEASUREMENT_AWAITED, /* stale, and jobs wait for the next one until `state_deadline` */
	MEASUREMENT_FRESH,   /* until `state_deadline` */
};

struct volume {
	const struct tenant_table *tenants;
	struct request_worker worker;
	int kept_fds[4];
	/* Called after each measurement. */
	void (*on_measured)(struct volume *volume);
	bool is_usage_changing;

	enum measurement_state state;
	int64_t state_deadline, next_measurement;
	struct volume_report report;
	struct space spool_space;
	bool is_settled; /* no job was running, and the usage was known, at the measurement */
	struct volume_dimension {
		struct space space;
		struct capacity capacity;
		struct eviction_plan plan;
		uint64_t added; /* since the measurement was requested */
	} dimensions[DIMENSION_COUNT];

	/* The situation when the current request was sent. */
	struct volume_snapshot {
		uint64_t used[DIMENSION_COUNT], added[DIMENSION_COUNT], spool_bytes;
		bool is_usage_changing, has_running_jobs;
	} snapshot;
};

void volume_init(struct volume *volume, const struct tenant_table *tenants,
		 struct data_directories *directories, struct loop *loop);

/* Call after the settings changed, which may have opened the spool's directory. */
void volume_reconfigure(struct volume *volume, const struct data_directories *directories);
/* Set while the tenants' usage is unknown, or a sweep is removing files. */
void volume_set_usage_changing(struct volume *volume, bool is_changing);

void volume_stop(struct volume *volume);

/* Returns whether there is a recent measurement. Otherwise it requests one. */
bool volume_poll(struct volume *volume);

/* Measures again as soon as the worker is free. */
void volume_request_measurement(struct volume *volume);

void volume_add_file(struct volume *volume, uint64_t bytes);

/* The free space above the reserve, less what was written since the measurement. May be negative.
 */
int64_t volume_get_available(const struct volume *volume, enum dimension dimension);

/* Whether the free space is less than `headroom_percent` of the headroom above the reserve. */
bool volume_is_low(const struct volume *volume, enum dimension dimension,
		   uint64_t headroom_percent);

/* The part of the tenant's share that its spools take. It cannot be evicted. */
uint64_t volume_get_spooled_amount(const struct volume *volume, const struct tenant *tenant,
				   enum dimension dimension);

/* Whether the tenant has stored files, and must lose some to make space on the volume. */
bool volume_is_over_share(const struct volume *volume, const struct tenant *tenant);

/* Returns the next deadline, or 0. */
int64_t volume_run_timers(struct volume *volume, int64_t now);
