/* Sends the jobs that the scheduler selects to the pipelines, and applies the workers' reports. */
#pragma once

#include "daemon/executor.h"
#include "daemon/scheduler.h"

struct dispatcher {
	/* Set by the owner. */
	struct connection_set *connections;
	bool is_paused; /* no further job starts */

	struct executor_pool pool;
	struct scheduler scheduler;
	uint64_t restart_count; /* of the built-in workers of any pipeline */
	u32_vector free_slots;
	uint32_t slot_count;
};

/* Sends requests until no job may run. */
void dispatcher_send_jobs(struct dispatcher *dispatcher, int64_t now);

void dispatcher_handle_job_report(struct dispatcher *dispatcher, const struct job_report *report,
				  int64_t now);

/* For the report of a built-in encoder. */
void dispatcher_handle_output_report(struct dispatcher *dispatcher,
				     const struct output_report *report);
