#include "daemon/reload.h"

#include <sys/stat.h>

#include "base/log.h"

static constexpr int64_t POLL_INTERVAL = 10 * MILLISECOND;

/* A pipe or an empty file would give the default quotas, which could delete profiles. */
static int check_config_file(const char *path, struct error *error)
{
	struct stat status;
	if (!path)
		return error_set(error, ENOENT, "the daemon was started without --config");
	bool is_stdin = strcmp(path, "-") == 0;
	if (!is_stdin && stat(path, &status))
		return error_set(error, errno, "%s: %m", path);
	if (is_stdin || !S_ISREG(status.st_mode))
		return error_set(error, EINVAL, "%s is not a regular file", path);
	return status.st_size ? 0 : error_set(error, EINVAL, "%s is empty", path);
}

static int prepare_settings(struct reload *reload, struct error *error)
{
	struct settings *settings = &reload->settings;
	const struct options *options = reload->options;
	if (check_config_file(options->config, error) ||
	    settings_read_config(settings, options, error) ||
	    settings_add_outputs(settings, options, reload->store_outputs, error) ||
	    settings_check(settings, error) ||
	    store_sink_open_spools(reload->sink, settings, error) ||
	    listeners_prepare(&reload->daemon->listeners, &settings->config, error))
		return error_get_code(error);
	settings_fit_fd_limit(settings);
	return 0;
}

void reload_cancel(struct reload *reload)
{
	listeners_cancel(&reload->daemon->listeners);
	settings_free(&reload->settings);
	reload->is_pending = reload->daemon->dispatcher.is_paused = false;
}

void reload_start(struct reload *reload)
{
	struct error *error = &reload->daemon->acceptor.stats.reload.error;
	reload_cancel(reload);
	error_clear(error);
	if (prepare_settings(reload, error)) {
		log_line("cannot reload, so the previous settings stay in use: %s", error->message);
		reload_cancel(reload);
		return;
	}
	reload->is_pending = true;
}

/* Returns whether the tenants that the new settings lack have nothing left to store. */
static bool drain_removed_tenants(struct reload *reload)
{
	bool are_drained = true;
	FOR_EACH_TENANT(tenant, &reload->daemon->tenants) {
		if (LIST_EMPTY(&tenant->connections) ||
		    config_find_tenant(&reload->settings.config, tenant->config.name))
			continue;
		struct connection *connection;
		LIST_FOREACH(connection, &tenant->connections, in_tenant) {
			connection_advance(connection, CONNECTION_DRAINING);
			are_drained &= connection->state == CONNECTION_LINGERING;
		}
	}
	return are_drained;
}

static void update_tenants(struct reload *reload)
{
	struct tenant_table *table = &reload->daemon->tenants;
	for (struct tenant *tenant = STAILQ_FIRST(&table->list), *next; tenant; tenant = next) {
		next = STAILQ_NEXT(tenant, in_table);
		const struct tenant_config *config =
			config_find_tenant(table->config, tenant->config.name);
		if (config) {
			tenant_set_config(tenant, config);
			continue;
		}
		connections_free_all(tenant);
		retention_remove_tenant(&reload->sink->retention, tenant);
		tenant_table_remove(tenant);
	}
}

/* Their producers reconnect, to the right tenant or for a larger ring. */
static void drain_outdated_connections(struct daemon *daemon)
{
	FOR_EACH_TENANT(tenant, &daemon->tenants) {
		struct connection *connection;
		LIST_FOREACH(connection, &tenant->connections, in_tenant) {
			bool is_ring_too_small =
				connection->ring.header &&
				connection->ring.capacity / 2 < tenant->config.max_profile_size;
			if (is_ring_too_small ||
			    !listeners_would_accept(&daemon->listeners, connection))
				connection_advance(connection, CONNECTION_DRAINING);
		}
	}
}

static void apply_settings(struct reload *reload)
{
	struct daemon *daemon = reload->daemon;
	struct settings *settings = &reload->settings;
	struct config old_config = daemon->config;
	daemon->config = settings->config;
	settings->config = old_config;

	update_tenants(reload);
	executor_pool_reconfigure(&daemon->dispatcher.pool);
	daemon->dispatcher.scheduler.placement.pipeline_count =
		(uint32_t)daemon->config.max_pipelines;
	store_sink_reconfigure(reload->sink, settings);
	struct error *error = &reload->daemon->acceptor.stats.reload.error;
	if (daemon_add_tenants(daemon, error))
		log_line("%s", error->message);
	if (listeners_commit(&daemon->listeners, error))
		log_line("%s", error->message);
	drain_outdated_connections(daemon);
	receiver_reload(reload->receiver);
}

int64_t reload_poll(struct reload *reload)
{
	struct dispatcher *dispatcher = &reload->daemon->dispatcher;
	if (!reload->is_pending)
		return 0;
	dispatcher->is_paused = drain_removed_tenants(reload);
	if (!dispatcher->is_paused || !TAILQ_EMPTY(&dispatcher->scheduler.running_jobs))
		return clock_get_nanos(CLOCK_MONOTONIC) + POLL_INTERVAL;
	apply_settings(reload);
	reload_cancel(reload);
	reload->daemon->acceptor.stats.reload.count++;
	log_line("reloaded %s", reload->options->config);
	return 0;
}
