/*
 * Enforces max_services. A service counts from when it has a directory, so a connection's first job
 * waits until a worker process has found or created that directory. The event loop therefore never
 * waits for the disk.
 */
#pragma once

#include "daemon/job.h"
#include "daemon/request_worker.h"
#include "daemon/retention.h"

struct services {
	struct retention *retention;
	struct request_worker worker;
	/* Only the first is sent to the worker, so that the limits are exact. */
	STAILQ_HEAD(, service_lookup) lookups;
};

/* Call after retention_start(). */
void services_init(struct services *services, struct pipeline *pipeline,
		   struct retention *retention);
void services_stop(struct services *services);

/* Returns whether `job` has its directory or is rejected. Otherwise a lookup is in progress. */
bool services_poll_job(struct services *services, struct job *job);

/* Sends the next lookup, and replaces a stalled worker. Returns the next deadline, or 0. */
int64_t services_run_timers(struct services *services, int64_t now);
