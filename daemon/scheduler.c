#include "daemon/scheduler.h"

#include <assert.h>

/* The cost of a profile's files, on the scale of its bytes. */
static constexpr uint64_t BASE_COST = 16 * KIB;

[[maybe_unused]] static const bool is_valid_transition[][JOB_COMPLETE + 1] = {
	[JOB_NEW] = { [JOB_QUEUED] = true, [JOB_COMPLETE] = true },
	[JOB_QUEUED] = { [JOB_NORMALIZING] = true, [JOB_COMPLETE] = true },
	[JOB_NORMALIZING] = { [JOB_ENCODING] = true,
			      [JOB_QUEUED] = true,
			      [JOB_DELAYED] = true,
			      [JOB_COMPLETE] = true },
	[JOB_ENCODING] = { [JOB_QUEUED] = true, [JOB_DELAYED] = true, [JOB_COMPLETE] = true },
	[JOB_DELAYED] = { [JOB_QUEUED] = true },
	[JOB_COMPLETE] = {},
};

void scheduler_init(struct scheduler *scheduler, struct sink *sink, uint32_t pipeline_count)
{
	*scheduler = (struct scheduler){ .sink = sink, .placement.pipeline_count = pipeline_count };
	TAILQ_INIT(&scheduler->active_tenants);
	TAILQ_INIT(&scheduler->running_jobs);
	TAILQ_INIT(&scheduler->delayed_jobs);
}

void scheduler_charge_job(struct job *job, uint64_t cost)
{
	job->cost += cost;
	job->tenant->running_cost += cost;
	job->tenant->virtual_time += cost;
}

static void enqueue_job(struct scheduler *scheduler, struct job *job)
{
	struct tenant *tenant = job->tenant;
	if (TAILQ_EMPTY(&tenant->queued_jobs)) {
		TAILQ_INSERT_TAIL(&scheduler->active_tenants, tenant, in_active);
		/* An idle period earns no credit. */
		tenant->virtual_time = MAX(tenant->virtual_time, scheduler->virtual_time);
	}
	if (job->state == JOB_NEW)
		TAILQ_INSERT_TAIL(&tenant->queued_jobs, job, in_queue);
	else
		TAILQ_INSERT_HEAD(&tenant->queued_jobs, job, in_queue);
}

static void dequeue_job(struct scheduler *scheduler, struct job *job)
{
	TAILQ_REMOVE(&job->tenant->queued_jobs, job, in_queue);
	if (TAILQ_EMPTY(&job->tenant->queued_jobs))
		TAILQ_REMOVE(&scheduler->active_tenants, job->tenant, in_active);
}

static void start_job(struct scheduler *scheduler, struct job *job)
{
	scheduler->virtual_time = MAX(scheduler->virtual_time, job->tenant->virtual_time);
	scheduler->idle_probe_end = 0;
	job->serial = ++scheduler->last_serial;
	job->cost = 0;
	scheduler_charge_job(job, job->part.size + BASE_COST);
	placement_add_job(&scheduler->placement, job);
	TAILQ_INSERT_TAIL(&scheduler->running_jobs, job, in_queue);
}

static void withdraw_job(struct scheduler *scheduler, struct job *job)
{
	TAILQ_REMOVE(&scheduler->running_jobs, job, in_queue);
	job->tenant->running_cost -= job->cost;
	placement_remove_job(&scheduler->placement, job);
}

static void complete_job(struct scheduler *scheduler, struct job *job)
{
	if (job->strike_count && !job->is_rejected)
		scheduler->strike_epoch++;
	job_record_completion(job);
}

void scheduler_set_job_state(struct scheduler *scheduler, struct job *job, enum job_state state)
{
	assert(is_valid_transition[job->state][state]);
	if (job->state == JOB_QUEUED)
		dequeue_job(scheduler, job);
	else if (job->state == JOB_DELAYED)
		TAILQ_REMOVE(&scheduler->delayed_jobs, job, in_queue);
	else if (state == JOB_ENCODING)
		placement_record_normalized(&scheduler->placement, job);
	else if (job->state != JOB_NEW)
		withdraw_job(scheduler, job);

	if (state == JOB_QUEUED)
		enqueue_job(scheduler, job);
	else if (state == JOB_NORMALIZING)
		start_job(scheduler, job);
	else if (state == JOB_DELAYED)
		TAILQ_INSERT_TAIL(&scheduler->delayed_jobs, job, in_queue);
	else if (state == JOB_COMPLETE)
		complete_job(scheduler, job);
	job->state = state;
}

/* Returns whether the tenant's next job can run, and then sets its `pipeline_index`. */
static bool place_next_job(const struct scheduler *scheduler, const struct tenant *tenant,
			   uint64_t available_mask)
{
	struct job *job = TAILQ_FIRST(&tenant->queued_jobs);
	int index = job->is_isolated
			    ? 0
			    : placement_select_pipeline(&scheduler->placement, job, available_mask);
	if (index < 0)
		return false;
	job->pipeline_index = (uint32_t)index;
	return scheduler->sink->operations->poll_job(scheduler->sink, job);
}

static uint32_t get_strike_count(const struct scheduler *scheduler, const struct job *job)
{
	return job->strike_epoch == scheduler->strike_epoch ? job->strike_count : 0;
}

/* Starts the probe on the first call. */
static bool poll_idle_probe(struct scheduler *scheduler, int64_t now)
{
	if (!scheduler->idle_probe_end)
		scheduler->idle_probe_end = now + IDLE_PROBE_TIME;
	return now >= scheduler->idle_probe_end;
}

struct job *scheduler_select_job(struct scheduler *scheduler, uint64_t available_mask, int64_t now)
{
	struct tenant *tenant, *best = nullptr;
	TAILQ_FOREACH(tenant, &scheduler->active_tenants, in_active) {
		if ((!best || tenant->virtual_time < best->virtual_time) &&
		    place_next_job(scheduler, tenant, available_mask))
			best = tenant;
	}
	if (!best)
		return nullptr;

	struct job *job = TAILQ_FIRST(&best->queued_jobs);
	const struct job *running = TAILQ_FIRST(&scheduler->running_jobs);
	bool is_blocked = job->is_isolated ? running || !(available_mask & 1)
					   : running && running->is_isolated;
	if (is_blocked)
		return nullptr;
	bool is_last_attempt = get_strike_count(scheduler, job) == MAX_STRIKES - 1;
	return !is_last_attempt || poll_idle_probe(scheduler, now) ? job : nullptr;
}

struct job *scheduler_find_running_job(const struct scheduler *scheduler, uint64_t serial)
{
	struct job *job;
	TAILQ_FOREACH(job, &scheduler->running_jobs, in_queue) {
		if (job->serial >= serial)
			return job->serial == serial ? job : nullptr;
	}
	return nullptr;
}

/* Returns whether the exit counts against `job`. */
static bool add_strikes(const struct scheduler *scheduler, struct job *job, enum exit_cause cause)
{
	static const uint32_t strikes_by_cause[] = {
		[EXIT_CAUSE_CRASH] = MAX_STRIKES,
		[EXIT_CAUSE_KILL] = 1,
		[EXIT_CAUSE_STALL] = MAX_STRIKES / 2, /* each attempt takes a whole timeout */
		[EXIT_CAUSE_IO_STALL] = 0,
	};
	if (!strikes_by_cause[cause])
		return false;
	if (!job->is_isolated) {
		job->is_isolated = true;
		return false;
	}
	job->strike_count = get_strike_count(scheduler, job) + strikes_by_cause[cause];
	job->strike_epoch = scheduler->strike_epoch;
	return true;
}

static void reset_sent_outputs(struct job *job)
{
	for (uint32_t i = 0; i < job->tenant->outputs.count; i++) {
		if (job->output_states[i] == OUTPUT_SENT)
			job->output_states[i] = OUTPUT_UNSENT;
	}
}

bool scheduler_replay_jobs(struct scheduler *scheduler, uint32_t pipeline_index,
			   enum exit_cause cause, const char *description, int64_t now)
{
	bool has_found_cause = false;
	scheduler->idle_probe_end = 0;
	if (!scheduler->placement.loads[pipeline_index].job_count)
		scheduler->strike_epoch++;
	/* Newest first, since each goes to the head of its queue. */
	for (struct job *job = TAILQ_LAST(&scheduler->running_jobs, job_queue), *previous; job;
	     job = previous) {
		previous = TAILQ_PREV(job, job_queue, in_queue);
		if (job->pipeline_index != pipeline_index)
			continue;
		enum job_state state = JOB_QUEUED;
		bool is_struck = add_strikes(scheduler, job, cause);
		if (is_struck && job->strike_count >= MAX_STRIKES) {
			job_reject(job, REJECTED_CRASH,
				   "%s repeatedly, while it processed only this profile",
				   description);
			has_found_cause = true;
		} else if (is_struck) {
			job->retry_at = now + (STRIKE_DELAY << (job->strike_count - 1));
			state = JOB_DELAYED;
		}
		reset_sent_outputs(job);
		scheduler_set_job_state(scheduler, job, job->is_rejected ? JOB_COMPLETE : state);
	}
	return has_found_cause;
}

void scheduler_evict_jobs(struct scheduler *scheduler, struct tenant *tenant, uint64_t size)
{
	struct job *job;
	for (uint64_t freed = 0;
	     freed < size && (job = TAILQ_LAST(&tenant->queued_jobs, job_queue));) {
		job_reject(
			job, REJECTED_RING_MEMORY,
			"the host is at max_ring_memory, and the tenant %s is above its equal share",
			tenant->config.name);
		job_discard_pages(job);
		freed += job->part.size;
		scheduler_set_job_state(scheduler, job, JOB_COMPLETE);
	}
}

void scheduler_run_timers(struct scheduler *scheduler, int64_t now)
{
	for (struct job *job = TAILQ_FIRST(&scheduler->delayed_jobs), *next; job; job = next) {
		next = TAILQ_NEXT(job, in_queue);
		if (now >= job->retry_at)
			scheduler_set_job_state(scheduler, job, JOB_QUEUED);
	}
}

int64_t scheduler_get_deadline(const struct scheduler *scheduler, int64_t now)
{
	int64_t deadline = scheduler->idle_probe_end > now ? scheduler->idle_probe_end : 0;
	const struct job *job;
	TAILQ_FOREACH(job, &scheduler->delayed_jobs, in_queue)
		deadline = deadline_min(deadline, job->retry_at);
	return deadline;
}
