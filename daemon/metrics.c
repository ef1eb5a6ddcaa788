#include "daemon/metrics.h"

#include <dlfcn.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/log.h"
#include "daemon/tcp_listener.h"
#include "shm/channel.h"

#define LIBRARY "libmicrohttpd.so.12"
#define MAX_SCRAPERS 64u
#define SCRAPER_TIMEOUT_SECONDS 10u
#define TEXT_FORMAT "text/plain; version=0.0.4; charset=utf-8"

/* Linking the library, with its TLS, would triple the time that every command takes to start. */
#define FUNCTIONS(each)                                                                            \
	each(MHD_start_daemon) each(MHD_run_wait) each(MHD_create_response_from_fd)                \
		each(MHD_create_response_from_buffer) each(MHD_add_response_header)                \
			each(MHD_queue_response) each(MHD_destroy_response)

static struct {
#define DECLARE(name) typeof(name) *(name);
	FUNCTIONS(DECLARE)
} http;

static bool load_library(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	bool is_loaded = library;
#define LOAD(name) is_loaded = is_loaded && (http.name = dlsym(library, #name));
	FUNCTIONS(LOAD)
	return is_loaded;
}

/* The supervisor responds to each, so a response also shows that its event loop runs. */
enum endpoint : uint8_t {
	ENDPOINT_METRICS,
	ENDPOINT_HEALTH,
	ENDPOINT_READINESS,
	ENDPOINT_COUNT,
};

static const char *const paths[ENDPOINT_COUNT] = { "/metrics", "/healthz", "/readyz" };

static struct MHD_Response *fetch_response(int control, enum endpoint endpoint,
					   unsigned *http_status)
{
	int fd = -1;
	struct stat status;
	struct MHD_Response *response = nullptr;
	if (!channel_send(control, &endpoint, sizeof(endpoint), -1, 0) &&
	    channel_receive(control, http_status, sizeof(*http_status), &fd, 0) > 0 && fd >= 0 &&
	    !fstat(fd, &status))
		response = http.MHD_create_response_from_fd((size_t)status.st_size, fd);
	if (!response)
		close_fd(&fd);
	return response;
}

static enum MHD_Result handle_request(void *control, struct MHD_Connection *connection,
				      const char *path, const char *method, const char *,
				      const char *, size_t *, void **)
{
	static char hint[] = "GET /metrics, /healthz or /readyz\n";
	enum endpoint endpoint = 0;
	while (endpoint < ENDPOINT_COUNT && strcmp(path, paths[endpoint]) != 0)
		endpoint++;
	bool is_found = endpoint < ENDPOINT_COUNT &&
			(strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0);
	unsigned status = MHD_HTTP_NOT_FOUND;
	struct MHD_Response *response =
		is_found ? fetch_response(*(int *)control, endpoint, &status)
			 : http.MHD_create_response_from_buffer(strlen(hint), hint,
								MHD_RESPMEM_PERSISTENT);
	if (!response)
		return MHD_NO;
	http.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, TEXT_FORMAT);
	enum MHD_Result result = http.MHD_queue_response(connection, status, response);
	http.MHD_destroy_response(response);
	return result;
}

static int metrics_main(int control, void *socket)
{
	struct MHD_Daemon *server = http.MHD_start_daemon(
		MHD_USE_EPOLL, 0, nullptr, nullptr, handle_request, &control,
		MHD_OPTION_LISTEN_SOCKET, *(int *)socket, MHD_OPTION_CONNECTION_LIMIT, MAX_SCRAPERS,
		MHD_OPTION_CONNECTION_TIMEOUT, SCRAPER_TIMEOUT_SECONDS, MHD_OPTION_END);
	while (server && http.MHD_run_wait(server, -1) == MHD_YES)
		continue;
	return -EIO;
}

static void schedule_restart(struct metrics *metrics, const char *event, int64_t now)
{
	log_line("the metrics endpoint %s; restarting it", event);
	restart_policy_record_exit(&metrics->restart_policy, now);
}

static void send_response(const struct metrics *metrics, enum endpoint endpoint)
{
	const char *reason = endpoint == ENDPOINT_READINESS
				     ? stats_get_unready_reason(metrics->source)
				     : nullptr;
	unsigned status = reason ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
	char line[ERROR_MESSAGE_SIZE + 1];
	snprintf(line, sizeof(line), "%s\n", reason ? reason : "ok");
	int fd = endpoint == ENDPOINT_METRICS
			 ? stats_write_to_memfd(metrics->source, nullptr, REQUEST_STATS_PROMETHEUS)
			 : stats_copy_to_memfd(text_from_string(line));
	channel_send(metrics->worker.control.fd, &status, sizeof(status), fd, MSG_DONTWAIT);
	close_fd(&fd);
}

static void on_request(struct watch *control)
{
	struct metrics *metrics = container_of(control, struct metrics, worker.control);
	enum endpoint endpoint;
	int received = worker_receive(&metrics->worker, &endpoint, sizeof(endpoint));
	if (received < 0) {
		schedule_restart(metrics, describe_exit(worker_stop(&metrics->worker)),
				 clock_get_nanos(CLOCK_MONOTONIC));
	} else if (received) {
		send_response(metrics, endpoint);
		restart_policy_record_progress(&metrics->restart_policy);
	}
}

static void start_worker(struct metrics *metrics, int64_t now)
{
	const struct pipeline *pipeline = metrics->source->pool->first_pipeline;
	struct worker_spec plan = { .name = "sp-metrics",
				    .main = metrics_main,
				    .argument = &metrics->socket,
				    .keep = &metrics->socket,
				    .keep_count = 1,
				    .memory_limit = pipeline->memory_limit };
	int err = worker_start(&metrics->worker, pipeline->loop, &plan, on_request);
	restart_policy_record_start(&metrics->restart_policy, err, now);
}

static void replace_if_stalled(struct metrics *metrics, int64_t now)
{
	bool has_backlog = poll(&(struct pollfd){ metrics->socket, POLLIN }, 1, 0) > 0;
	if (!watchdog_check(&metrics->watchdog, has_backlog, worker_get_progress(&metrics->worker),
			    now, metrics->source->tenants->config->worker_timeout))
		return;
	worker_kill(&metrics->worker);
	schedule_restart(metrics, "made no progress within worker_timeout", now);
}

int64_t metrics_run_timers(struct metrics *metrics, int64_t now)
{
	if (!metrics->is_enabled)
		return 0;
	if (restart_policy_is_due(&metrics->restart_policy, now))
		start_worker(metrics, now);
	if (metrics->worker.pid && watchdog_is_due(&metrics->watchdog, now))
		replace_if_stalled(metrics, now);
	return metrics->worker.pid ? metrics->watchdog.next_check
				   : restart_policy_get_deadline(&metrics->restart_policy);
}

void metrics_stop(struct metrics *metrics)
{
	worker_stop(&metrics->worker);
}

static int set_listen_error(struct error *error, int code, const char *address, const char *cause)
{
	return error_set(error, code, "cannot serve metrics on %s: %s", address, cause);
}

int metrics_listen(struct metrics *metrics, const struct stats_source *source, const char *address,
		   struct error *error)
{
	if (!load_library())
		return set_listen_error(error, ELIBACC, address, dlerror());
	struct error cause = {};
	int socket = tcp_listen(address, &cause);
	if (socket < 0)
		return set_listen_error(error, -socket, address, cause.message);
	*metrics = (struct metrics){ .is_enabled = true, .source = source, .socket = socket };
	tcp_log_url(socket, "metrics", "http", "/metrics");
	return 0;
}
