/* Measures one destination's spool by tenant, and removes its expired files. */
#pragma once

#include "base/vector.h"
#include "shm/jobs.h"

struct spool_usage {
	char tenant[TENANT_NAME_SIZE];
	uint64_t bytes, files; /* that remain */
	uint64_t expired_count;
};

typedef VECTOR(struct spool_usage) spool_usage_vector;

struct spool_sweep {
	const char *directory;
	/* Returns the store-clock time before which the files of `tenant` expire. If nullptr, none
	 * do. */
	int64_t (*get_expiry_time)(const void *context, const char *tenant);
	const void *context;
};

/* Replaces `usages` with one element for each tenant. A missing directory is an empty spool. */
[[nodiscard]] int spool_sweep_run(const struct spool_sweep *sweep, spool_usage_vector *usages);
