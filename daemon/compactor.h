/* Schedules the compaction of each tenant's files, in a worker process at idle priority. */
#pragma once

#include "daemon/compactor_worker.h"
#include "daemon/request_worker.h"
#include "daemon/retention.h"

struct compactor {
	struct retention *retention;
	struct compactor_worker_setup setup;
	struct request_worker worker;
	char tenant[TENANT_NAME_SIZE]; /* of the current request, or "" */
	int64_t next_check;
};

/* Returns 0 or -ENOMEM. The worker starts with the first request. */
[[nodiscard]] int compactor_init(struct compactor *compactor, struct retention *retention,
				 const struct pipeline *pipeline);
void compactor_stop(struct compactor *compactor);

void compactor_add_tenant(struct compactor *compactor, struct tenant *tenant);

/* Returns the next deadline, or 0. */
int64_t compactor_run_timers(struct compactor *compactor, int64_t now);
