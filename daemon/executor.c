#include "daemon/executor.h"

#include <stdlib.h>

/* Initializes the executors up to `index`. */
static int grow_pool(struct executor_pool *pool, uint32_t index)
{
	for (; pool->count <= index; pool->count++) {
		struct pipeline *pipeline =
			pool->count ? calloc(1, sizeof(*pipeline)) : pool->first_pipeline;
		if (!pipeline)
			return -ENOMEM;
		pipeline->owner = &pool->executors[pool->count];
		pipeline->index = pool->count;
		pool->executors[pool->count] = (struct executor){ pool, pipeline };
	}
	return 0;
}

static void release_executor(struct executor *executor)
{
	pipeline_stop(executor->pipeline);
	plugins_free(&executor->plugins);
	vector_free(&executor->attached_slots);
	vector_free(&executor->closed_slots);
	vector_free(&executor->encoder_watchdogs);
	executor->state = EXECUTOR_UNUSED;
	executor->idle_deadline = 0;
}

static int start_pipeline(struct executor *executor, int64_t now)
{
	struct executor_pool *pool = executor->pool;
	struct pipeline *pipeline = executor->pipeline;
	if (pipeline != pool->first_pipeline)
		pipeline_copy_settings(pipeline, pool->first_pipeline);
	executor->plugins = (struct plugin_set){ pool->sink, pool->config };
	int err = pipeline_start(pipeline);
	if (!err)
		err = plugins_init(&executor->plugins, pipeline, pool->first_pipeline, now);
	if (err)
		release_executor(executor);
	return err;
}

static int start_executor(struct executor *executor, int64_t now)
{
	int err = executor->state == EXECUTOR_UNUSED ? start_pipeline(executor, now)
						     : pipeline_start_built_ins(executor->pipeline);
	uint32_t encoder_count = vector_get_count(&executor->pipeline->encoders);
	if (!err) {
		executor->state = EXECUTOR_RUNNING;
		executor->normalizer_watchdog = (struct watchdog){};
		if (encoder_count &&
		    !vector_reset_zeroed(&executor->encoder_watchdogs, encoder_count))
			err = -ENOMEM;
	}
	if (err && executor->state != EXECUTOR_UNUSED)
		executor_kill_built_ins(executor);
	return err;
}

int executor_pool_start(struct executor_pool *pool, uint32_t index, int64_t now)
{
	int err = grow_pool(pool, index);
	if (!err && pool->executors[index].state != EXECUTOR_RUNNING)
		err = start_executor(&pool->executors[index], now);
	if (err || pool->restart_policy.state == RESTART_PENDING)
		restart_policy_record_start(&pool->restart_policy, err, now);
	return err;
}

void executor_kill_built_ins(struct executor *executor)
{
	pipeline_kill_built_ins(executor->pipeline);
	vector_clear(&executor->attached_slots);
	vector_clear(&executor->closed_slots);
	executor->state = EXECUTOR_STOPPED;
}

void executor_count_restart(const struct executor *executor, const struct stage *stage)
{
	struct pipeline *first = executor->pool->first_pipeline;
	if (stage->kind == STAGE_NORMALIZER) {
		first->normalizer.restart_count++;
		return;
	}
	uint32_t index = (uint32_t)(stage - executor->pipeline->encoders.items);
	if (index < vector_get_count(&first->encoders))
		first->encoders.items[index].restart_count++;
}

void executor_pool_reconfigure(struct executor_pool *pool)
{
	FOR_EACH_EXECUTOR(executor, pool)
	{
		if (executor->state == EXECUTOR_UNUSED)
			continue;
		executor_kill_built_ins(executor);
		pipeline_remove_spool_encoders(executor->pipeline);
		executor->pipeline->memory_limit = pool->config->max_worker_memory;
	}
	pool->restart_policy = (struct restart_policy){};
}

int64_t executor_pool_run_timers(struct executor_pool *pool, const struct placement *placement,
				 int64_t now)
{
	int64_t deadline = 0;
	FOR_EACH_EXECUTOR(executor, pool)
	{
		deadline = deadline_min(deadline, plugins_run_timers(&executor->plugins, now));
		uint32_t index = executor->pipeline->index;
		if (!index || executor->state == EXECUTOR_UNUSED)
			continue;
		if (placement->loads[index].job_count || !plugins_are_idle(&executor->plugins))
			executor->idle_deadline = 0;
		else if (!executor->idle_deadline)
			executor->idle_deadline = now + EXECUTOR_IDLE_TIMEOUT;
		else if (now >= executor->idle_deadline)
			release_executor(executor);
		deadline = deadline_min(deadline, executor->idle_deadline);
	}
	return deadline;
}

uint32_t executor_pool_count_running(const struct executor_pool *pool)
{
	uint32_t count = 0;
	FOR_EACH_EXECUTOR(executor, pool)
	count += executor->state == EXECUTOR_RUNNING;
	return count;
}

bool executor_pool_has_pending_plugins(const struct executor_pool *pool)
{
	FOR_EACH_EXECUTOR(executor, pool)
	{
		if (!plugins_are_idle(&executor->plugins))
			return true;
	}
	return false;
}

void executor_pool_stop(struct executor_pool *pool)
{
	FOR_EACH_EXECUTOR(executor, pool)
	{
		release_executor(executor);
		if (executor->pipeline != pool->first_pipeline)
			free(executor->pipeline);
	}
	pool->count = 0;
}
