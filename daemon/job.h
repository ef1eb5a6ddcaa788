/* A committed profile, from when the daemon finds it in a ring until its space is released. */
#pragma once

#include "daemon/connection.h"

/* scheduler_set_job_state() makes every transition. */
enum job_state {
	JOB_NEW,
	JOB_QUEUED,	 /* in its tenant's queue */
	JOB_NORMALIZING, /* sent to the normalizer */
	JOB_ENCODING,	 /* normalized, and waiting for the built-in encoders */
	JOB_DELAYED,	 /* backing off after a worker was killed */
	JOB_COMPLETE,	 /* stored or rejected, and waiting to be released in the ring's order */
};

enum output_state : uint8_t {
	OUTPUT_UNSENT,
	OUTPUT_SENT,
	OUTPUT_DONE,	/* written, failed, or passed to a plug-in; a replay leaves it out */
	OUTPUT_SKIPPED, /* a spool that has no space for the profile */
};

struct job {
	STAILQ_ENTRY(job) in_connection;
	TAILQ_ENTRY(job) in_tenant;
	TAILQ_ENTRY(job) in_queue; /* the one that its state selects */
	struct connection *connection;
	struct tenant *tenant;
	enum job_state state;
	uint64_t position;
	struct part_header part;
	int64_t created_at;

	uint32_t kind;
	int64_t time_nanos;
	uint8_t id[STACKPIPE_ID_SIZE];

	uint64_t serial, cost; /* of the current attempt */
	uint32_t pipeline_index;
	uint64_t placed_cost;			      /* its part of that pipeline's load */
	enum output_state output_states[MAX_OUTPUTS]; /* in the order of the tenant's `outputs` */
	uint32_t directory_retry_count;
	bool is_rejected;
	enum rejection rejection;

	/* Set when a worker exits while the job is running. */
	bool is_isolated;
	uint32_t strike_count;
	uint64_t strike_epoch;
	int64_t retry_at;
};

/* Creates the job for `part`, at the ring's position, and advances that. May return nullptr. */
struct job *job_create(struct connection *connection, struct part_header part, int64_t now);

/* Copies the kind, the time and the id from the ring. Returns 0 or -EINVAL. */
[[nodiscard]] int job_read_identity(struct job *job, struct error *error);

/* Tells the producer why the profile is not stored. Only the first cause counts. */
PRINTF(3) void job_reject(struct job *job, enum rejection cause, const char *format, ...);

/* Rejects as over a limit if `error` is about size, and otherwise with `other_cause`. */
void job_reject_for_error(struct job *job, enum rejection other_cause, const struct error *error);

/* Counts the job as stored or rejected, and marks its connection as ready to release it. */
void job_record_completion(struct job *job);

/* Returns the memory pages of the profile to the system. */
void job_discard_pages(const struct job *job);

/* Returns nullptr if `output` is not one of the tenant's. */
enum output_state *job_find_output_state(struct job *job, uint32_t output);

uint32_t job_count_outputs(const struct job *job, enum output_state state);

/* Returns when the tenant's oldest job in flight was created, or 0 if it has none. */
static inline int64_t tenant_get_oldest_job_time(const struct tenant *tenant)
{
	return TAILQ_EMPTY(&tenant->jobs) ? 0 : TAILQ_FIRST(&tenant->jobs)->created_at;
}
