/*
 * Chooses the next job by fair queueing: the tenant with the lowest virtual time goes first. It
 * also decides what happens to the running jobs when a worker exits. It does no I/O and reads no
 * clock.
 *
 * Each job that was running at an exit is replayed in isolation, on the first pipeline and with
 * the others idle, so that a further exit can be attributed to it. Such an exit is a strike, and a
 * job is rejected at MAX_STRIKES. A SIGKILL may have another cause, so all strikes are cleared on
 * evidence of one: a worker is killed while it is idle, or a job that has a strike succeeds.
 */
#pragma once

#include "daemon/placement.h"
#include "daemon/sink.h"

constexpr uint32_t MAX_STRIKES = 6;
/* After the first strike. Each further strike doubles it. Other jobs run in the meantime. */
constexpr int64_t STRIKE_DELAY = 50 * MILLISECOND;
/* Before a job's last attempt the workers stay idle for this long, to expose any other cause. */
constexpr int64_t IDLE_PROBE_TIME = SECOND;

enum exit_cause {
	EXIT_CAUSE_CRASH,   /* the worker faulted, or exceeded its CPU budget */
	EXIT_CAUSE_KILL,    /* a signal from outside, such as that of the OOM killer */
	EXIT_CAUSE_STALL,   /* the normalizer was stopped or blocked */
	EXIT_CAUSE_IO_STALL /* an encoder was, which is never a profile's fault */
};

struct scheduler {
	struct sink *sink;
	struct placement placement;
	TAILQ_HEAD(, tenant) active_tenants; /* those with queued jobs */
	struct job_queue running_jobs;	     /* by serial */
	struct job_queue delayed_jobs;
	uint64_t last_serial, virtual_time;
	uint64_t strike_epoch; /* strikes from an earlier epoch are void */
	int64_t idle_probe_end;
};

void scheduler_init(struct scheduler *scheduler, struct sink *sink, uint32_t pipeline_count);

/* Moves `job` between the queues. A job that is queued again goes ahead of its tenant's others. */
void scheduler_set_job_state(struct scheduler *scheduler, struct job *job, enum job_state state);

/*
 * Returns the queued job that should run next, or nullptr if none may. Sets the job's
 * `pipeline_index` to a bit of `available_mask`. The caller then changes the job's state.
 */
struct job *scheduler_select_job(struct scheduler *scheduler, uint64_t available_mask, int64_t now);

/* Adds `cost`, in bytes, to a running job and to its tenant's virtual time. */
void scheduler_charge_job(struct job *job, uint64_t cost);

struct job *scheduler_find_running_job(const struct scheduler *scheduler, uint64_t serial);

/*
 * Queues, delays or rejects every job of a pipeline after a worker's exit, which `description`
 * names. Returns whether it rejected one as the cause.
 */
bool scheduler_replay_jobs(struct scheduler *scheduler, uint32_t pipeline_index,
			   enum exit_cause cause, const char *description, int64_t now);

/* Rejects the newest queued jobs of `tenant`, until they free `size` bytes or none is left. */
void scheduler_evict_jobs(struct scheduler *scheduler, struct tenant *tenant, uint64_t size);

/* Queues the delayed jobs that are due. */
void scheduler_run_timers(struct scheduler *scheduler, int64_t now);

/* Returns the next time after `now` at which a job may become ready, or 0. */
int64_t scheduler_get_deadline(const struct scheduler *scheduler, int64_t now);
