#include "daemon/recovery.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/log.h"

static enum exit_cause classify_exit(int status)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP, SIGPROF };
	for (size_t i = 0; WIFSIGNALED(status) && i < ARRAY_SIZE(faults); i++) {
		if (WTERMSIG(status) == faults[i])
			return EXIT_CAUSE_CRASH;
	}
	return WIFEXITED(status) ? EXIT_CAUSE_CRASH : EXIT_CAUSE_KILL;
}

/* Counts the restart once for each tenant that has a job in the executor's pipeline. */
static void interrupt_jobs(struct dispatcher *dispatcher, struct executor *executor, int64_t now)
{
	struct job *job;
	dispatcher->restart_count++;
	TAILQ_FOREACH(job, &dispatcher->scheduler.running_jobs, in_queue) {
		if (job->pipeline_index != executor->pipeline->index)
			continue;
		job->tenant->stats.restarts +=
			job->tenant->last_restart != dispatcher->restart_count;
		job->tenant->last_restart = dispatcher->restart_count;
		if (job->state == JOB_NORMALIZING)
			plugins_cancel_request(&executor->plugins, job, now);
	}
}

/* `event` continues a sentence whose subject is `stage`. */
static void replace_built_ins(struct dispatcher *dispatcher, struct stage *stage,
			      enum exit_cause cause, const char *event, int64_t now)
{
	struct executor *executor = pipeline_get_executor(stage->pipeline);
	struct restart_policy *restart_policy = &dispatcher->pool.restart_policy;
	char description[ERROR_MESSAGE_SIZE];
	snprintf(description, sizeof(description), "%s %s", stage->description, event);
	log_line("%s; restarting it", description);
	executor_kill_built_ins(executor);
	executor_count_restart(executor, stage);
	interrupt_jobs(dispatcher, executor, now);
	/* Once the cause is rejected, the other tenants need not wait for a back-off. */
	if (scheduler_replay_jobs(&dispatcher->scheduler, stage->pipeline->index, cause,
				  description, now))
		restart_policy_record_progress(restart_policy);
	restart_policy_record_exit(restart_policy, now);
}

void recovery_handle_worker_exit(struct dispatcher *dispatcher, struct stage *stage, int status,
				 int64_t now)
{
	enum exit_cause cause = classify_exit(status);
	if (stage->kind != STAGE_PLUGIN_ENCODER) {
		replace_built_ins(dispatcher, stage, cause, describe_exit(status), now);
		return;
	}
	log_line("%s %s; restarting it", stage->description, describe_exit(status));
	plugins_handle_exit(&pipeline_get_executor(stage->pipeline)->plugins, stage,
			    cause == EXIT_CAUSE_CRASH, now);
}

/* Whether a normalized job waits for a report from `encoder`. */
static bool is_awaited(const struct dispatcher *dispatcher, const struct stage *encoder)
{
	const struct job *job;
	TAILQ_FOREACH(job, &dispatcher->scheduler.running_jobs, in_queue) {
		if (job->state != JOB_ENCODING || job->pipeline_index != encoder->pipeline->index)
			continue;
		const struct output_list *outputs = &job->tenant->outputs;
		for (uint32_t i = 0; i < outputs->count; i++) {
			if (job->output_states[i] == OUTPUT_SENT &&
			    pipeline_get_encoder(encoder->pipeline, outputs->indexes[i]) == encoder)
				return true;
		}
	}
	return false;
}

static struct stage *find_stalled_stage(const struct dispatcher *dispatcher,
					struct executor *executor, int64_t timeout, int64_t now)
{
	struct pipeline *pipeline = executor->pipeline;
	struct stage *stalled = nullptr;
	bool normalizer_has_work = pipeline->queued;
	for (uint32_t i = 0; i < vector_get_count(&pipeline->encoders); i++) {
		struct stage *encoder = &pipeline->encoders.items[i];
		if (encoder->kind != STAGE_BUILT_IN_ENCODER)
			continue;
		bool has_input = stage_has_unread_input(encoder);
		if (has_input) /* the normalizer may be waiting for space in that ring */
			normalizer_has_work = false;
		if (watchdog_check(&executor->encoder_watchdogs.items[i],
				   has_input || is_awaited(dispatcher, encoder),
				   worker_get_progress(&encoder->worker), now, timeout))
			stalled = encoder;
	}
	if (watchdog_check(&executor->normalizer_watchdog, normalizer_has_work,
			   worker_get_progress(&pipeline->normalizer.worker), now, timeout))
		stalled = &pipeline->normalizer;
	return stalled;
}

static void replace_stalled_stage(struct dispatcher *dispatcher, struct executor *executor,
				  int64_t now)
{
	int64_t timeout = dispatcher->pool.config->worker_timeout;
	struct stage *stage = find_stalled_stage(dispatcher, executor, timeout, now);
	if (!stage)
		return;
	char event[100];
	snprintf(event, sizeof(event), "made no progress within the worker_timeout of %g s",
		 (double)timeout / SECOND);
	replace_built_ins(dispatcher, stage,
			  stage->kind == STAGE_NORMALIZER ? EXIT_CAUSE_STALL : EXIT_CAUSE_IO_STALL,
			  event, now);
}

static bool is_busy(const struct dispatcher *dispatcher, const struct executor *executor)
{
	const struct pipeline *pipeline = executor->pipeline;
	return executor->state == EXECUTOR_RUNNING &&
	       (pipeline->queued ||
		dispatcher->scheduler.placement.loads[pipeline->index].job_count);
}

void recovery_run_timers(struct dispatcher *dispatcher, int64_t now)
{
	struct executor_pool *pool = &dispatcher->pool;
	FOR_EACH_EXECUTOR(executor, pool)
	{
		if (is_busy(dispatcher, executor) &&
		    watchdog_is_due(&executor->normalizer_watchdog, now))
			replace_stalled_stage(dispatcher, executor, now);
	}
	/* This ends the back-off. The other pipelines restart when they are needed. */
	int err = restart_policy_is_due(&pool->restart_policy, now)
			  ? executor_pool_start(pool, 0, now)
			  : 0;
	if (err)
		log_line("cannot restart the workers: %s", strerror(-err));
}

int64_t recovery_get_deadline(const struct dispatcher *dispatcher)
{
	int64_t deadline = restart_policy_get_deadline(&dispatcher->pool.restart_policy);
	FOR_EACH_EXECUTOR(executor, &dispatcher->pool)
	{
		if (is_busy(dispatcher, executor))
			deadline = deadline_min(deadline,
						MAX(executor->normalizer_watchdog.next_check, 1));
	}
	return deadline;
}
