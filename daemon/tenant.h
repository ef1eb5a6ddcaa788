/* Tenants, with their statistics and their use of the daemon's resources. */
#pragma once

#include <sys/queue.h>

#include "base/vector.h"
#include "daemon/config.h"
#include "daemon/orphans.h"
#include "receiver/protocol.h"
#include "storage/sweep.h"
#include "supervisor/script_verdicts.h"

/* Why a committed profile was not stored. */
enum rejection {
	REJECTED_INVALID,
	REJECTED_OVER_LIMIT,
	REJECTED_RING_MEMORY,
	REJECTED_SERVICES,
	REJECTED_DISK,
	REJECTED_CRASH,
	REJECTION_COUNT,
};

/* Why a destination did not receive a profile. */
enum {
	UNEXPORTED_OVERFLOW,
	UNEXPORTED_REFUSED,
	UNEXPORTED_OUTSIDE_WINDOW,
	UNEXPORTED_COUNT
};

/* Counters since the daemon started. docs/metrics.md defines each. */
struct tenant_stats {
	uint64_t committed, stored, rejected[REJECTION_COUNT];
	uint64_t dropped[RING_DROP_COUNT];
	uint64_t committed_bytes, stored_bytes;
	uint64_t refused_connections, evicted_connections, restarts, plugin_losses;
	uint64_t expired_files, evicted_files;
	uint64_t accepted_requests, refused_requests[FAILURE_COUNT];
	uint64_t exported, unexported[UNEXPORTED_COUNT];
};

/* What admission.h shares between the tenants. */
enum resource {
	RESOURCE_SOCKETS, /* all connections, including those that only request statistics */
	RESOURCE_RINGS,
	RESOURCE_RING_BYTES,
	RESOURCE_COUNT,
};

/* A tenant's part of one spool. */
struct spool_account {
	int64_t bytes;	    /* negative while an exporter's report is ahead of the encoder's */
	int64_t correction; /* that the current sweep has found */
};

TAILQ_HEAD(job_queue, job);

struct tenant {
	STAILQ_ENTRY(tenant) in_table;
	struct tenant_table *table;
	struct tenant_config config;
	struct tenant_stats stats;
	struct verdicts verdicts;
	struct output_list outputs;
	int64_t log_suppressed_until;
	uint64_t
		last_restart; /* the dispatcher's `restart_count` when `stats.restarts` last grew */

	uint64_t usage[RESOURCE_COUNT];
	LIST_HEAD(, connection) connections; /* newest first */
	struct job_queue jobs;		     /* those in flight, oldest first */
	uint64_t job_count;

	/* Owned by scheduler.c. */
	TAILQ_ENTRY(tenant) in_active;
	struct job_queue queued_jobs;
	uint64_t virtual_time; /* the cost of its jobs so far, on the scheduler's scale */
	uint64_t running_cost, last_job_cost;

	/* Owned by retention.c. */
	struct disk_usage disk;
	bool needs_sweep;
	/* Unless 0, a sweep overlapped with writes, and is repeated after this long without any. */
	int64_t recount_delay;
	int64_t recount_time;
	int64_t earliest_sweep;				  /* 0 until the first sweep has ended */
	struct spool_account spool_accounts[MAX_OUTPUTS]; /* in the order of `outputs` */

	/* Owned by compactor.c. Both are of its last run. */
	int64_t compaction_time;
	uint64_t skipped_compaction_files;
};

struct tenant_table {
	struct config *config;
	/* Completes a new tenant, which is not added if this fails. May be nullptr. */
	int (*on_add)(struct tenant_table *table, struct tenant *tenant, struct error *error);
	STAILQ_HEAD(, tenant) list;
	struct arena arena;    /* owns the tenants, including the removed ones */
	orphan_vector orphans; /* owned by retention.c */
	/* Of the HTTP receiver, which belong to no tenant. */
	uint64_t anonymous_refusals[FAILURE_COUNT], receiver_restart_count;
	uint64_t count, job_count;
	uint64_t usage[RESOURCE_COUNT];
};

#define FOR_EACH_TENANT(each, table)                                                               \
	for (struct tenant *each = STAILQ_FIRST(&(table)->list); each;                             \
	     (each) = STAILQ_NEXT(each, in_table))

void tenant_table_init(struct tenant_table *table, struct config *config);

/* Copies `config`. Returns nullptr after a failure. */
struct tenant *tenant_table_add(struct tenant_table *table, const struct tenant_config *config,
				struct error *error);

/* The tenant must have no connection. It stays allocated, since pending reports may refer to it. */
void tenant_table_remove(struct tenant *tenant);

/* Copies `config`, except for its name. */
void tenant_set_config(struct tenant *tenant, const struct tenant_config *config);

/*
 * These two add the tenant of an unconfigured uid on first use. They return nullptr if that would
 * exceed max_tenants, or if `name` is neither configured nor uid-N for such a uid.
 */
struct tenant *tenant_find_by_uid(struct tenant_table *table, uid_t uid);
struct tenant *tenant_find_by_name(struct tenant_table *table, const char *name);

static inline void tenant_acquire(struct tenant *tenant, enum resource resource, uint64_t amount)
{
	tenant->usage[resource] += amount;
	tenant->table->usage[resource] += amount;
}

static inline void tenant_release(struct tenant *tenant, enum resource resource, uint64_t amount)
{
	tenant->usage[resource] -= amount;
	tenant->table->usage[resource] -= amount;
}

uint64_t tenant_get_spool_bytes(const struct tenant *tenant);

/* Logs at most one line a second for each tenant. */
PRINTF(2) void tenant_log(struct tenant *tenant, const char *format, ...);
