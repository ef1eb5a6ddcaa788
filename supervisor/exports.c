#include "supervisor/exports.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "shm/channel.h"
#include "storage/directories.h"
#include "storage/root.h"

static constexpr int64_t DEFAULT_DELIVERY_TIMEOUT = 30 * SECOND;
static constexpr int64_t STOPPED_RESTART_DELAY = 60 * SECOND;

/* A message is logged at most once a second, and one like the previous one once a minute. */
static constexpr int64_t LOG_INTERVAL = SECOND;
static constexpr int64_t REPEATED_LOG_INTERVAL = 60 * SECOND;
static constexpr size_t COMPARED_MESSAGE_LENGTH = 20;
/* The first discarded profiles are logged regardless. */
static constexpr uint64_t ALWAYS_LOGGED_REFUSALS = 10;

/* Configuration */

static struct output make_spool_output(const struct destination *destination, uint32_t number,
				       const struct options *options)
{
	const struct backend *backend = destination->backend;
	const struct format *format = format_find_by_name(text_from_string(backend->format));
	struct output output = {
		.encoding = { &format->encoder, backend->dialect, (uint32_t)options->columns,
			      destination->is_compressed },
		.is_spool = true,
	};
	snprintf(output.name, sizeof(output.name), "spool-%u", number);
	snprintf(output.extension, sizeof(output.extension), "%s%s", format->plain_extension,
		 destination->is_compressed ? ".gz" : "");
	return output;
}

static int append_route(struct exports *exports, struct route *route, struct error *error)
{
	struct route **link = &exports->first_route;
	for (; *link; link = &(*link)->next) {
		if (strcmp((*link)->id, route->id) == 0)
			return error_set(error, EEXIST,
					 "%s is given twice; if they differ, give each a #name=",
					 route->setup.destination.name);
	}
	*link = route;
	exports->count++;
	return 0;
}

static void free_route(struct route *route)
{
	worker_kill(&route->worker);
	crash_record_free(route->setup.crash_record);
	root_close(&route->setup.spool);
	destination_free(&route->setup.destination);
	arena_free(&route->arena);
	free(route);
}

static int init_route(struct route *route, const char *url, const char *tenant, struct error *error)
{
	route->url = arena_copy_string(&route->arena, text_from_string(url));
	route->tenant =
		tenant ? arena_copy_string(&route->arena, text_from_string(tenant)) : nullptr;
	if (route->arena.failed)
		return error_set_no_memory(error);
	int err = destination_parse(&route->setup.destination, route->url, &route->arena, error);
	if (err)
		return err;
	uint64_t hash = destination_hash_identity(&route->setup.destination, tenant);
	hex_encode(route->id, &hash, sizeof(hash));
	return 0;
}

static int add_route(struct exports *exports, struct outputs *outputs, const char *url,
		     const char *tenant, const struct options *options, struct error *error)
{
	struct route *route = malloc(sizeof(*route));
	if (!route)
		return error_set_no_memory(error);
	*route = (struct route){ .setup.spool = -1, .owner = exports, .output = outputs->count };
	int err = init_route(route, url, tenant, error);
	if (!err) {
		struct output output =
			make_spool_output(&route->setup.destination, exports->count + 1, options);
		route->setup.encoding = output.encoding;
		err = outputs_add(outputs, &output) ? error_set_no_memory(error)
						    : append_route(exports, route, error);
	}
	if (err)
		free_route(route);
	return err;
}

int exports_add_routes(struct exports *exports, struct outputs *outputs, const string_vector *urls,
		       const char *tenant, const struct options *options, struct error *error)
{
	for (uint32_t i = 0; i < vector_get_count(urls); i++) {
		struct error cause = {};
		if (add_route(exports, outputs, urls->items[i], tenant, options, &cause))
			return error_set(error, -cause.code, "export %u%s%s: %s", i + 1,
					 tenant ? " of the tenant " : "", tenant ? tenant : "",
					 cause.message);
	}
	return 0;
}

int exports_add(struct exports *exports, struct outputs *outputs, const string_vector *urls,
		const char *tenant, const struct options *options)
{
	struct error error = {};
	return exports_add_routes(exports, outputs, urls, tenant, options, &error)
		       ? report_usage_error("%s", error.message)
		       : EXIT_OK;
}

void exports_free(struct exports *exports)
{
	for (struct route *route; (route = exports->first_route);) {
		exports->first_route = route->next;
		free_route(route);
	}
	exports->count = 0;
}

/* Unlinks and returns the route that has the spool and the URL of `match`, or returns nullptr. */
static struct route *take_equal_route(struct exports *exports, const struct route *match)
{
	for (struct route **link = &exports->first_route; *link; link = &(*link)->next) {
		struct route *route = *link;
		if (strcmp(route->id, match->id) == 0 && strcmp(route->url, match->url) == 0) {
			*link = route->next;
			return route;
		}
	}
	return nullptr;
}

void exports_replace_routes(struct exports *exports, struct exports *source,
			    struct outputs *outputs)
{
	for (struct route **link = &source->first_route; *link; link = &(*link)->next) {
		struct route *route = *link, *running = take_equal_route(exports, route);
		if (running) {
			running->next = route->next;
			running->output = route->output;
			outputs->items[running->output].spool = running->setup.spool;
			free_route(route);
			*link = running;
		}
		(*link)->owner = exports;
	}
	exports_free(exports);
	exports->first_route = source->first_route;
	exports->count = source->count;
	*source = (struct exports){};
}

static int open_spool(struct route *route, const char *directory, struct error *error)
{
	char path[PATH_MAX];
	if (layout_format_spool_directory(path, directory, route->id))
		return error_set(error, ENAMETOOLONG, "the spool path %s is too long", directory);
	int spool = root_open(path, 0700, error);
	if (spool < 0)
		return spool;
	route->setup.crash_record = crash_record_new();
	if (!route->setup.crash_record)
		return error_set_no_memory(error);
	route->setup.spool = spool;
	route->setup.spool_path = root_get_path(spool);
	route->setup.is_spool_temporary = route->owner->temporary_directory;
	return 0;
}

int exports_open_spools(struct exports *exports, struct outputs *outputs, const char *directory,
			struct error *error)
{
	FOR_EACH_ROUTE(route, exports) {
		int err = open_spool(route, directory, error);
		if (err)
			return err;
		outputs->items[route->output].spool = route->setup.spool;
	}
	return 0;
}

int exports_open(struct exports *exports, struct outputs *outputs, const char *directory)
{
	struct error error = {};
	if (!exports->count ||
	    ((directory || !make_temporary_directory(&exports->temporary_directory, &error)) &&
	     !exports_open_spools(exports, outputs,
				  directory ? directory : exports->temporary_directory, &error)))
		return EXIT_OK;
	log_line("%s", error.message);
	return EXIT_FAILED;
}

/* Reports */

static bool is_refusal(enum export_event event)
{
	return event == EXPORT_REFUSED || event == EXPORT_OUTSIDE_WINDOW;
}

static void log_report(struct route *route, const struct export_report *report)
{
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	bool is_repeat = !is_refusal(report->event) &&
			 strncmp(route->last_logged, report->message, COMPARED_MESSAGE_LENGTH) == 0;
	bool is_forced =
		is_refusal(report->event) && route->refused_count <= ALWAYS_LOGGED_REFUSALS;
	if (route->last_logged_at && !is_forced &&
	    now < route->last_logged_at + (is_repeat ? REPEATED_LOG_INTERVAL : LOG_INTERVAL))
		return;
	route->last_logged_at = now;
	memcpy(route->last_logged, report->message, sizeof(route->last_logged));

	const char *kind = "warning";
	if (is_refusal(report->event))
		kind = "refused a profile";
	else if (report->event == EXPORT_DEFERRED)
		kind = report->status.state == EXPORTER_STOPPED ? "error" : "not delivered yet";
	log_line("%s%s%s: %s: %s", report->tenant, *report->tenant ? ": " : "",
		 route->setup.destination.name, kind, report->message);
}

static void send_notification(struct route *route)
{
	if (route->status.state == EXPORTER_IDLE)
		route->status.state = EXPORTER_SENDING;
	/* If the socket is full, apply_report() sends the notification again. */
	if (route->worker.pid)
		(void)channel_send(route->worker.control.fd, &route->notification_count,
				   sizeof(route->notification_count), -1, MSG_DONTWAIT);
}

void route_notify(struct route *route)
{
	route->notification_count++;
	send_notification(route);
}

static void apply_report(struct route *route, const struct export_report *report)
{
	route->status = report->status;
	if (route->status.state == EXPORTER_IDLE &&
	    route->status.notification_count != route->notification_count)
		send_notification(route);

	route->refused_count += is_refusal(report->event);
	if (report->event == EXPORT_SENT)
		restart_policy_record_progress(&route->restart_policy);
	if (is_refusal(report->event) || report->event == EXPORT_DEFERRED) {
		memcpy(route->last_error, report->message, sizeof(route->last_error));
		route->last_error_at = clock_get_nanos(CLOCK_REALTIME);
	}
	/* exports_deliver() logs the error that stops a delivery. */
	bool ends_delivery =
		route->setup.is_spool_temporary && route->status.state == EXPORTER_STOPPED;
	if (*report->message && !ends_delivery)
		log_report(route, report);
	if (route->owner->on_report)
		route->owner->on_report(route, report);
}

/* Processes */

static void schedule_restart(struct route *route, const char *cause, int64_t now)
{
	log_line("the exporter for %s %s; restarting it", route->setup.destination.name, cause);
	restart_policy_record_exit(&route->restart_policy, now);
	if (route->status.state == EXPORTER_STOPPED)
		restart_policy_postpone(&route->restart_policy, now + STOPPED_RESTART_DELAY);
}

static void receive_report(struct watch *control)
{
	struct route *route = container_of(control, struct route, worker.control);
	struct export_report report;
	int count = worker_receive(&route->worker, &report, sizeof(report));
	if (count < 0)
		schedule_restart(route, describe_exit(worker_stop(&route->worker)),
				 clock_get_nanos(CLOCK_MONOTONIC));
	else if (count)
		apply_report(route, &report);
}

static void start_exporter(struct route *route, int64_t now)
{
	/* It keeps none of the supervisor's descriptors. */
	struct worker_spec plan = { .name = "sp-export",
				    .main = exporter_main,
				    .argument = &route->setup,
				    .keep = &route->setup.spool,
				    .memory_limit = route->owner->memory_limit };
	int err = worker_start(&route->worker, route->owner->loop, &plan, receive_report);
	restart_policy_record_start(&route->restart_policy, err, now);
	route->notification_count = 0;
	route->watchdog = (struct watchdog){};
	route->status.state = EXPORTER_SENDING;
}

/* Returns the time of the next check, or 0 if none is needed. */
static int64_t replace_if_stalled(struct route *route, int64_t now)
{
	if (!route->owner->worker_timeout || !route->worker.pid ||
	    route->status.state == EXPORTER_IDLE) {
		route->watchdog = (struct watchdog){};
		return 0;
	}
	int64_t timeout = MAX(route->owner->worker_timeout, 2 * EXPORTER_MAX_SLEEP);
	if (watchdog_is_due(&route->watchdog, now) &&
	    watchdog_check(&route->watchdog, true, worker_get_progress(&route->worker), now,
			   timeout)) {
		worker_kill(&route->worker);
		crash_record_end(
			route->setup.crash_record); /* a stall is not the profile's doing */
		schedule_restart(route, "made no progress within worker_timeout", now);
	}
	return route->watchdog.next_check;
}

int64_t exports_run_timers(struct exports *exports, int64_t now)
{
	int64_t deadline = 0;
	FOR_EACH_ROUTE(route, exports) {
		if (restart_policy_is_due(&route->restart_policy, now))
			start_exporter(route, now);
		deadline = deadline_min(deadline, replace_if_stalled(route, now));
		deadline =
			deadline_min(deadline, restart_policy_get_deadline(&route->restart_policy));
	}
	return deadline;
}

bool exports_are_busy(struct exports *exports, bool includes_backoff)
{
	FOR_EACH_ROUTE(route, exports) {
		if (route->status.state == EXPORTER_SENDING ||
		    (includes_backoff && route->status.state == EXPORTER_BACKING_OFF))
			return true;
	}
	return false;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
	return remove(path);
}

void exports_stop(struct exports *exports)
{
	FOR_EACH_ROUTE(route, exports) {
		worker_stop(&route->worker);
		crash_record_free(route->setup.crash_record);
		route->setup.crash_record = nullptr;
	}
	if (exports->temporary_directory)
		nftw(exports->temporary_directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* `convert` and `run` */

int exports_set_spool_paths(struct exports *exports, const char **paths, uint32_t index)
{
	char stem[LAYOUT_PATH_SIZE], path[PATH_MAX];
	layout_format_batch_spool_stem(stem, index);
	FOR_EACH_ROUTE(route, exports) {
		snprintf(path, sizeof(path), "%s/%s", route->setup.spool_path, stem);
		paths[route->output] = arena_copy_string(&exports->arena, text_from_string(path));
	}
	return exports->arena.failed ? -ENOMEM : 0;
}

int exports_deliver(struct exports *exports, struct loop *loop, const struct options *options)
{
	int64_t timeout =
		options->timeout_nanos ? options->timeout_nanos : DEFAULT_DELIVERY_TIMEOUT;
	int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) + timeout;
	exports->loop = loop;
	while (exports_are_busy(exports, true) && !loop->signal && deadline_to_timeout_ms(deadline))
		loop_run_once(loop,
			      deadline_min(deadline,
					   exports_run_timers(exports,
							      clock_get_nanos(CLOCK_MONOTONIC))));

	bool is_delivered = true;
	FOR_EACH_ROUTE(route, exports) {
		const char *name = route->setup.destination.name;
		if (route->status.state == EXPORTER_STOPPED)
			log_line("cannot deliver to %s: %s", name, route->last_error);
		else if (route->status.state != EXPORTER_IDLE && !loop->signal)
			log_line("gave up on %s after %g s: %s", name, (double)timeout / SECOND,
				 *route->last_error ? route->last_error : "no response");
		is_delivered &= route_is_delivered(route);
	}
	return is_delivered ? 0 : -EIO;
}
