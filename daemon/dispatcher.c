#include "daemon/dispatcher.h"

#include "base/log.h"

static constexpr uint32_t MAX_SCRIPTS_PER_TENANT = 2000;
/* After a pipeline failed to start. Those that are running continue. */
static constexpr int64_t START_RETRY_DELAY = SECOND;

static void assign_slot(struct dispatcher *dispatcher, struct connection *connection)
{
	if (!connection->has_slot)
		connection->slot = vector_is_empty(&dispatcher->free_slots)
					   ? dispatcher->slot_count++
					   : vector_pop(&dispatcher->free_slots);
	connection->has_slot = true;
}

static bool is_attached(const struct executor *executor, uint32_t slot)
{
	return slot < vector_get_count(&executor->attached_slots) &&
	       executor->attached_slots.items[slot];
}

/*
 * If the normalizer does not know the connection yet, sends it the map archive and returns the
 * ring's memfd. Otherwise returns -1.
 */
static int attach_ring(struct executor *executor, const struct connection *connection)
{
	if (is_attached(executor, connection->slot))
		return -1;
	while (vector_get_count(&executor->attached_slots) <= connection->slot &&
	       vector_push(&executor->attached_slots, false))
		continue;
	/* Without memory for the record, the ring is attached again for each job. */
	if (connection->slot < vector_get_count(&executor->attached_slots))
		executor->attached_slots.items[connection->slot] = true;
	struct job_request request = { .action = JOB_ATTACH_MAPS, .slot = connection->slot };
	if (connection->map_archive_fd >= 0)
		pipeline_send(executor->pipeline, &request, connection->map_archive_fd);
	return connection->ring_fd;
}

static void free_closed_slots(struct dispatcher *dispatcher)
{
	u32_vector *closed_slots = &dispatcher->connections->closed_slots;
	while (!vector_is_empty(closed_slots)) {
		uint32_t slot = vector_pop(closed_slots);
		FOR_EACH_EXECUTOR(executor, &dispatcher->pool)
		{
			if (!is_attached(executor, slot))
				continue;
			executor->attached_slots.items[slot] = false;
			vector_push(&executor->closed_slots, slot);
		}
		vector_push(&dispatcher->free_slots, slot);
	}
}

/* Returns whether the normalizer can take a job, which it cannot until every slot is detached. */
static bool detach_closed_rings(struct executor *executor)
{
	struct pipeline *pipeline = executor->pipeline;
	while (pipeline->normalizer.worker.pid && pipeline->queued < MAX_QUEUED_JOBS) {
		if (vector_is_empty(&executor->closed_slots))
			return true;
		uint32_t slot = vector_pop(&executor->closed_slots);
		pipeline_send(pipeline, &(struct job_request){ .action = JOB_DETACH, .slot = slot },
			      -1);
	}
	return false;
}

/* Returns a bit for each pipeline that can take a job, or can be started for one. */
static uint64_t poll_executors(struct executor_pool *pool)
{
	uint64_t mask = pool->restart_policy.state == RESTART_RUNNING ? UINT64_MAX : 0;
	FOR_EACH_EXECUTOR(executor, pool)
	{
		uint64_t bit = UINT64_C(1) << executor->pipeline->index;
		if (executor->state == EXECUTOR_RUNNING)
			mask = detach_closed_rings(executor) ? mask | bit : mask & ~bit;
	}
	return mask;
}

static void add_unsent_outputs(struct output_list *list, struct job *job)
{
	const struct output_list *outputs = &job->tenant->outputs;
	for (uint32_t i = 0; i < outputs->count; i++) {
		if (job->output_states[i] != OUTPUT_UNSENT)
			continue;
		job->output_states[i] = OUTPUT_SENT;
		output_list_append(list, outputs->indexes[i]);
	}
}

static void send_job(struct dispatcher *dispatcher, struct job *job, int64_t now)
{
	struct sink *sink = dispatcher->scheduler.sink;
	struct job_request request = {
		.position = job->position,
		.part = job->part,
		.output_spec = { .output_limit = job->tenant->config.max_output_size,
				 .cpu_budget_nanos = dispatcher->pool.config->cpu_budget,
				 .group = (uint32_t)job->tenant->config.group },
		.handshake_request = job->connection->handshake_request,
	};
	if (!job->is_rejected)
		sink->operations->prepare_job(sink, job, &request, now);
	scheduler_set_job_state(&dispatcher->scheduler, job,
				job->is_rejected ? JOB_COMPLETE : JOB_NORMALIZING);
	if (job->is_rejected)
		return;

	struct executor *executor = &dispatcher->pool.executors[job->pipeline_index];
	assign_slot(dispatcher, job->connection);
	int ring_fd = attach_ring(executor, job->connection);
	request.slot = job->connection->slot;
	request.output_spec.serial = job->serial;
	request.output_spec.is_expensive = job->placed_cost >= MAX_PIPELINE_COST;
	add_unsent_outputs(&request.output_spec.outputs, job);
	plugins_record_request(&executor->plugins, job);
	pipeline_send(executor->pipeline, &request, ring_fd);
}

void dispatcher_send_jobs(struct dispatcher *dispatcher, int64_t now)
{
	struct executor_pool *pool = &dispatcher->pool;
	free_closed_slots(dispatcher);
	while (!dispatcher->is_paused) {
		struct job *job =
			scheduler_select_job(&dispatcher->scheduler, poll_executors(pool), now);
		if (!job)
			return;
		int err = executor_pool_start(pool, job->pipeline_index, now);
		if (!err) {
			send_job(dispatcher, job, now);
			continue;
		}
		log_line("cannot start another pipeline: %s", strerror(-err));
		restart_policy_postpone(&pool->restart_policy, now + START_RETRY_DELAY);
	}
}

static void finish_if_reported(struct dispatcher *dispatcher, struct job *job)
{
	if (job->state != JOB_ENCODING || job_count_outputs(job, OUTPUT_SENT))
		return;
	uint32_t skipped_count = job_count_outputs(job, OUTPUT_SKIPPED);
	if (skipped_count && skipped_count == job->tenant->outputs.count)
		job_reject(job, REJECTED_DISK,
			   "the daemon only exports, and no spool has space for the profile");
	bool needs_retry = !job->is_rejected && job_count_outputs(job, OUTPUT_UNSENT);
	scheduler_set_job_state(&dispatcher->scheduler, job,
				needs_retry ? JOB_QUEUED : JOB_COMPLETE);
}

/* No report will come from an encoder that did not receive the profile. */
static void abandon_undelivered_outputs(struct job *job, const struct job_report *report,
					const struct pipeline *pipeline)
{
	const struct output_list *outputs = &job->tenant->outputs;
	for (uint32_t i = 0; i < outputs->count; i++) {
		if (job->output_states[i] != OUTPUT_SENT ||
		    output_list_contains(&report->outputs, outputs->indexes[i]))
			continue;
		job->output_states[i] = OUTPUT_DONE;
		job_reject(job, REJECTED_CRASH, "the profile did not reach %s",
			   pipeline_get_encoder(pipeline, outputs->indexes[i])->description);
	}
}

void dispatcher_handle_job_report(struct dispatcher *dispatcher, const struct job_report *report,
				  int64_t now)
{
	struct job *job = scheduler_find_running_job(&dispatcher->scheduler, report->serial);
	if (!job)
		return;
	struct executor *executor = &dispatcher->pool.executors[job->pipeline_index];
	scheduler_charge_job(job, MIN(report->stack_frames, job->tenant->config.max_output_size));
	scheduler_set_job_state(&dispatcher->scheduler, job, JOB_ENCODING);
	plugins_record_job_report(&executor->plugins, job, report, now);
	verdicts_add(&job->tenant->verdicts, report, MAX_SCRIPTS_PER_TENANT);
	if (report->error.code)
		job_reject_for_error(job, REJECTED_INVALID, &report->error);
	abandon_undelivered_outputs(job, report, executor->pipeline);
	finish_if_reported(dispatcher, job);
}

void dispatcher_handle_output_report(struct dispatcher *dispatcher,
				     const struct output_report *report)
{
	struct sink *sink = dispatcher->scheduler.sink;
	struct job *job = scheduler_find_running_job(&dispatcher->scheduler, report->serial);
	if (!job)
		return;
	*job_find_output_state(job, report->output) = OUTPUT_DONE;
	sink->operations->record_output(sink, job, report);
	finish_if_reported(dispatcher, job);
}
