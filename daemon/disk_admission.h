/* Decides whether a job runs, waits for disk space, or is rejected for lack of it. */
#pragma once

#include "daemon/retention.h"

/* Whether the tenant's next job can run. It waits for a measurement, or for space that a sweep
 * frees. */
bool disk_admission_poll(struct retention *retention, const struct tenant *tenant);

/* Rejects `job` and returns false if there is no space for its files. */
bool disk_admission_admit(struct retention *retention, struct job *job, int64_t now);
