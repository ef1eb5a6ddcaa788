#include "daemon/server.h"

#include <inttypes.h>
#include <signal.h>

#include "base/log.h"
#include "daemon/reload.h"

static constexpr int64_t FINAL_EXPORT_TIMEOUT = 3 * SECOND;

struct server {
	struct daemon daemon;
	struct store_sink sink;
	struct outputs store_outputs;
	struct reload reload;
	struct receiver receiver;
};

/* Logs any failure, and returns an exit status. */
static int load_settings(struct settings *settings, struct outputs *store_outputs, bool has_store,
			 const struct options *options)
{
	struct error error = {};
	if (!settings_read_config(settings, options, &error)) {
		int status = has_store ? outputs_for_directory(store_outputs, options) : EXIT_OK;
		if (status)
			return status;
		if (settings_add_outputs(settings, options, store_outputs, &error))
			return report_usage_error("%s", error.message);
		if (!settings_check(settings, &error))
			return EXIT_OK;
	}
	log_line("%s", error.message);
	return EXIT_FAILED;
}

int server_check(const struct options *options)
{
	struct settings settings = {};
	struct outputs store_outputs = {};
	int status = load_settings(&settings, &store_outputs,
				   options->out_dir || !options->spool_dir, options);
	uint32_t tenant_count = vector_get_count(&settings.config.tenants);
	if (!status)
		log_line("the configuration is valid, with %u tenant%s and %u destination%s",
			 tenant_count, get_plural_suffix(tenant_count), settings.exports.count,
			 get_plural_suffix(settings.exports.count));
	settings_free(&settings);
	outputs_free(&store_outputs);
	return status;
}

/* Takes the contents of `settings`. */
static int start_server(struct server *server, struct settings *settings,
			const struct options *options, const char *socket_path, struct error *error)
{
	struct daemon *daemon = &server->daemon;
	struct data_directories *directories = &server->sink.retention.directories;
	if (data_directories_open(directories, options->out_dir, options->spool_dir,
				  settings->exports.count, error) ||
	    store_sink_open_spools(&server->sink, settings, error))
		return error_get_code(error);
	settings_fit_fd_limit(settings);
	store_sink_take_outputs(&server->sink, settings);
	daemon->config = settings->config;
	daemon->sink = &server->sink.base;
	daemon->pipeline = (struct pipeline){
		.events = &daemon_events,
		.outputs = &server->sink.outputs,
		.options = options_to_normalizer_options(options),
		.adjust = daemon_apply_tenant_options,
		.store_directory = directories->primary.directory,
		.memory_limit = daemon->config.max_worker_memory,
	};
	server->reload = (struct reload){ daemon, &server->sink, options, &server->store_outputs,
					  &server->receiver };
	int err = daemon_start(daemon, socket_path, error);
	daemon->acceptor.stats.exports = &server->sink.spools.exports;
	server->receiver = (struct receiver){ &daemon->loop, &daemon->tenants, &daemon->acceptor };
	if (!err && options->listen)
		err = receiver_listen(&server->receiver, options->listen, error);
	if (err || !options->metrics)
		return err;
	return metrics_listen(&daemon->metrics, &daemon->acceptor.stats, options->metrics, error);
}

/* SIGHUP then waits for the event loop, even if it is sent during start-up or under nohup. */
static void block_hangup(void)
{
	sigset_t hangup;
	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	sigprocmask(SIG_BLOCK, &hangup, nullptr);
	signal(SIGHUP, SIG_DFL);
}

static bool poll_stop_signal(struct loop *loop)
{
	if (loop->signal == SIGHUP) {
		log_line("SIGHUP is ignored, since the daemon is stopping");
		loop->signal = 0;
	}
	return loop->signal;
}

/* What is left stays in the spools, for the next daemon. */
static void finish_exports(struct server *server)
{
	struct loop *loop = &server->daemon.loop;
	int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) + FINAL_EXPORT_TIMEOUT;
	while (exports_are_busy(&server->sink.spools.exports, false) && !poll_stop_signal(loop) &&
	       deadline_to_timeout_ms(deadline))
		loop_run_once(loop, deadline);
}

static int64_t run_receiver_timers(struct server *server)
{
	return receiver_run_timers(&server->receiver, clock_get_nanos(CLOCK_MONOTONIC));
}

/* Before the daemon drains, since the requests in progress still need rings. */
static void drain_receiver(struct server *server)
{
	receiver_drain(&server->receiver);
	for (;;) {
		int64_t deadline = run_receiver_timers(server);
		if (!receiver_is_running(&server->receiver) ||
		    poll_stop_signal(&server->daemon.loop))
			return;
		daemon_run_once(&server->daemon, deadline);
	}
}

static int drain_daemon(struct daemon *daemon, struct error *error)
{
	int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) + daemon->config.drain_timeout;
	daemon_drain(daemon);
	while (!daemon_is_drained(daemon) && !poll_stop_signal(&daemon->loop) &&
	       deadline_to_timeout_ms(deadline))
		daemon_run_once(daemon, deadline);
	if (daemon_is_drained(daemon))
		return 0;
	uint64_t job_count = daemon->tenants.job_count;
	return error_set(error, ETIMEDOUT,
			 "stopped before the drain was complete, with %" PRIu64
			 " profile%s in flight",
			 job_count, get_plural_suffix(job_count));
}

static int serve_until_signal(struct server *server, struct error *error)
{
	struct daemon *daemon = &server->daemon;
	do {
		if (daemon->loop.signal == SIGHUP)
			reload_start(&server->reload);
		daemon->loop.signal = 0;
		int64_t deadline = reload_poll(&server->reload);
		daemon_run_once(daemon, deadline_min(deadline, run_receiver_timers(server)));
	} while (!daemon->loop.signal || daemon->loop.signal == SIGHUP);
	reload_cancel(&server->reload);
	daemon->loop.signal = 0;
	drain_receiver(server);
	int err = drain_daemon(daemon, error);
	if (err)
		return err;
	finish_exports(server);
	log_line("drained and stopped");
	return 0;
}

int server_run(const struct options *options, const char *socket_path)
{
	static struct server server;
	static struct settings settings;
	block_hangup();
	store_sink_init(&server.sink);
	int status = load_settings(&settings, &server.store_outputs, options->out_dir, options);
	if (status)
		return status;

	struct error error = {};
	int err = start_server(&server, &settings, options, socket_path, &error);
	if (!err) {
		log_line("listening on %s", socket_path);
		log_disable_blocking();
		err = serve_until_signal(&server, &error);
	}
	if (error.code)
		log_line("%s", error.message);
	receiver_stop(&server.receiver);
	daemon_stop(&server.daemon);
	return err ? EXIT_FAILED : EXIT_OK;
}
