#include "daemon/daemon.h"

#include "daemon/ingest.h"

static struct daemon *get_daemon(const struct pipeline *pipeline)
{
	return container_of(pipeline_get_executor(pipeline)->pool, struct daemon, dispatcher.pool);
}

static void on_job_done(struct pipeline *pipeline, const struct job_report *report)
{
	dispatcher_handle_job_report(&get_daemon(pipeline)->dispatcher, report,
				     clock_get_nanos(CLOCK_MONOTONIC));
}

static void on_output_done(struct pipeline *pipeline, uint32_t output,
			   const struct output_report *report)
{
	struct daemon *daemon = get_daemon(pipeline);
	if (pipeline_get_encoder(pipeline, output)->kind == STAGE_PLUGIN_ENCODER) {
		plugins_record_output(&pipeline_get_executor(pipeline)->plugins, report,
				      clock_get_nanos(CLOCK_MONOTONIC));
		return;
	}
	restart_policy_record_progress(&daemon->dispatcher.pool.restart_policy);
	dispatcher_handle_output_report(&daemon->dispatcher, report);
}

static void on_worker_exit(struct pipeline *pipeline, struct stage *stage, int status)
{
	recovery_handle_worker_exit(&get_daemon(pipeline)->dispatcher, stage, status,
				    clock_get_nanos(CLOCK_MONOTONIC));
}

const struct pipeline_events daemon_events = { on_job_done, on_output_done, on_worker_exit };

void daemon_apply_tenant_options(const void *pipeline, const char *tenant,
				 struct stackpipe_options *options)
{
	const struct config *config = &get_daemon(pipeline)->config;
	const struct tenant_config *selected = config_find_tenant(config, tenant);
	const string_vector *roots = &(selected ? selected : &config->defaults)->source_maps;
	options->source_maps = roots->items;
	options->source_map_count = vector_get_count(roots);
}

static int on_tenant_added(struct tenant_table *tenants, struct tenant *tenant, struct error *error)
{
	struct sink *sink = container_of(tenants, struct daemon, tenants)->sink;
	return sink->operations->add_tenant(sink, tenant, error);
}

static void init_modules(struct daemon *daemon)
{
	daemon->pipeline.loop = &daemon->loop;
	daemon->pipeline.sink = daemon->sink->operations->pipeline_sink;
	tenant_table_init(&daemon->tenants, &daemon->config);
	daemon->tenants.on_add = on_tenant_added;
	connection_set_init(&daemon->acceptor.connections, &daemon->loop);
	daemon->acceptor.stats =
		(struct stats_source){ &daemon->tenants, &daemon->dispatcher.pool };
	daemon->listeners =
		(struct listener_set){ &daemon->loop, &daemon->tenants, &daemon->acceptor };
	struct dispatcher *dispatcher = &daemon->dispatcher;
	dispatcher->connections = &daemon->acceptor.connections;
	dispatcher->pool.first_pipeline = &daemon->pipeline;
	dispatcher->pool.sink = daemon->sink;
	dispatcher->pool.config = &daemon->config;
	/* A sink that cannot replay keeps its state in one normalizer. */
	bool has_one_pipeline = !daemon->sink->operations->supports_replay;
	scheduler_init(&dispatcher->scheduler, daemon->sink,
		       has_one_pipeline ? 1 : (uint32_t)daemon->config.max_pipelines);
}

static bool has_tenant(const struct tenant_table *tenants, const char *name)
{
	FOR_EACH_TENANT(tenant, tenants) {
		if (strcmp(tenant->config.name, name) == 0)
			return true;
	}
	return false;
}

int daemon_add_tenants(struct daemon *daemon, struct error *error)
{
	bool is_first_call = !daemon->tenants.count;
	VECTOR_FOR_EACH(config, &daemon->config.tenants) {
		if ((is_first_call || !has_tenant(&daemon->tenants, config->name)) &&
		    !tenant_table_add(&daemon->tenants, config, error))
			return error_get_code(error);
	}
	if (daemon->sink->operations->add_stored_tenants)
		daemon->sink->operations->add_stored_tenants(daemon->sink, &daemon->tenants);
	return 0;
}

static int start_sink(struct daemon *daemon, struct error *error)
{
	const struct sink_operations *operations = daemon->sink->operations;
	if (operations->start &&
	    operations->start(daemon->sink, &daemon->tenants, &daemon->pipeline, error))
		return error_get_code(error);
	return daemon_add_tenants(daemon, error);
}

static int start_pipeline(struct daemon *daemon, struct error *error)
{
	int err =
		executor_pool_start(&daemon->dispatcher.pool, 0, clock_get_nanos(CLOCK_MONOTONIC));
	return err ? error_set(error, -err, "cannot start the pipeline: %s", strerror(-err)) : 0;
}

int daemon_start(struct daemon *daemon, const char *socket_path, struct error *error)
{
	init_modules(daemon);
	int err = loop_init(&daemon->loop);
	if (err)
		return error_set(error, -err, "cannot create the event loop: %s", strerror(-err));
	err = start_sink(daemon, error);
	if (!err)
		err = listeners_open(&daemon->listeners, socket_path, error);
	return err ? err : start_pipeline(daemon, error);
}

/* Returns the next deadline, or 0. */
static int64_t run_jobs(struct daemon *daemon, int64_t now)
{
	struct dispatcher *dispatcher = &daemon->dispatcher;
	bool supports_replay = daemon->sink->operations->supports_replay;
	int64_t deadline = ingest_poll(&daemon->acceptor.connections, &dispatcher->scheduler, now);
	if (supports_replay)
		recovery_run_timers(dispatcher, now);
	scheduler_run_timers(&dispatcher->scheduler, now);
	dispatcher_send_jobs(dispatcher, now);

	if (supports_replay)
		deadline = deadline_min(deadline, recovery_get_deadline(dispatcher));
	deadline = deadline_min(
		deadline,
		executor_pool_run_timers(&dispatcher->pool, &dispatcher->scheduler.placement, now));
	return deadline_min(deadline, scheduler_get_deadline(&dispatcher->scheduler, now));
}

void daemon_run_once(struct daemon *daemon, int64_t deadline)
{
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	deadline = deadline_min(deadline, listeners_run_timers(&daemon->listeners, now));
	deadline = deadline_min(deadline, metrics_run_timers(&daemon->metrics, now));
	deadline = deadline_min(deadline, run_jobs(daemon, now));
	/* After the jobs, which may have given the sink work that needs a timer. */
	if (daemon->sink->operations->run_timers)
		deadline = deadline_min(deadline,
					daemon->sink->operations->run_timers(daemon->sink, now));
	bool has_work =
		!TAILQ_EMPTY(&daemon->acceptor.connections.ready_list) || daemon_is_drained(daemon);
	loop_run_once(&daemon->loop, has_work ? now : deadline);
}

void daemon_drain(struct daemon *daemon)
{
	listeners_accept_all(&daemon->listeners);
	listeners_close(&daemon->listeners);
	daemon->state = DAEMON_DRAINING;
	daemon->acceptor.stats.is_draining = true;
	FOR_EACH_TENANT(tenant, &daemon->tenants) {
		struct connection *connection;
		LIST_FOREACH(connection, &tenant->connections, in_tenant)
			connection_advance(connection, CONNECTION_DRAINING);
	}
}

bool daemon_is_drained(const struct daemon *daemon)
{
	return daemon->state == DAEMON_DRAINING && !daemon->tenants.usage[RESOURCE_RINGS] &&
	       !executor_pool_has_pending_plugins(&daemon->dispatcher.pool);
}

void daemon_stop(struct daemon *daemon)
{
	listeners_close(&daemon->listeners);
	metrics_stop(&daemon->metrics);
	if (daemon->sink && daemon->sink->operations->stop)
		daemon->sink->operations->stop(daemon->sink);
	executor_pool_stop(&daemon->dispatcher.pool);
}
