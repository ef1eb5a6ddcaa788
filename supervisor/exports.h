/* The supervisor's side of exporting: each destination has an output, a spool and a process. */
#pragma once

#include "exporter/exporter.h"
#include "supervisor/outputs.h"
#include "supervisor/restart_policy.h"
#include "supervisor/watchdog.h"
#include "supervisor/worker.h"

/* One configured destination. */
struct route {
	struct route *next;
	struct exporter_setup setup;
	struct exports *owner;
	struct arena arena; /* owns the route's strings */
	const char *url;    /* as it was configured, so it may hold secrets */
	const char *tenant; /* the only tenant that uses it, or nullptr */
	uint32_t output;    /* its index in the outputs */
	char id[17];	    /* the name of its spool directory */

	struct worker worker;
	struct restart_policy restart_policy;
	struct watchdog watchdog;
	uint64_t notification_count;

	/* The exporter's last report. It is EXPORTER_IDLE only if no file was spooled since. */
	struct exporter_status status;
	uint64_t refused_count;
	char last_error[ERROR_MESSAGE_SIZE]; /* has no secret; empty if there was none */
	int64_t last_error_at;		     /* nanoseconds since the epoch */

	/* For limiting the log's rate. */
	char last_logged[ERROR_MESSAGE_SIZE];
	int64_t last_logged_at;
};

/* A zeroed one has no destination. */
struct exports {
	struct route *first_route;
	uint32_t count;
	struct arena arena; /* owns the paths of exports_set_spool_paths() */
	struct loop *loop;
	uint64_t memory_limit;
	int64_t worker_timeout; /* after which a stalled exporter is replaced; 0 for never */
	void (*on_report)(struct route *route, const struct export_report *report); /* or nullptr */
	char *temporary_directory; /* of the spools of `convert` and `run` */
};

#define FOR_EACH_ROUTE(each, exports)                                                              \
	for (struct route *each = (exports)->first_route; each; each = each->next)

/* These two log any error, and return an exit status. `tenant` may be nullptr. */
int exports_add(struct exports *exports, struct outputs *outputs, const string_vector *urls,
		const char *tenant, const struct options *options);

/* Creates each spool under `directory`, or under a temporary one if that is nullptr. */
int exports_open(struct exports *exports, struct outputs *outputs, const char *directory);

/* The same two, but they return an error code. `directory` is required. */
[[nodiscard]] int exports_add_routes(struct exports *exports, struct outputs *outputs,
				     const string_vector *urls, const char *tenant,
				     const struct options *options, struct error *error);
[[nodiscard]] int exports_open_spools(struct exports *exports, struct outputs *outputs,
				      const char *directory, struct error *error);

/*
 * Moves the routes of `source`, whose outputs are `outputs`, to `exports`. A route that is in both
 * keeps its exporter and its statistics. Any other route of `exports` is stopped and freed.
 */
void exports_replace_routes(struct exports *exports, struct exports *source,
			    struct outputs *outputs);

/* Stops and frees every route. */
void exports_free(struct exports *exports);

/* Starts the exporters that are due and replaces stalled ones. Returns the next deadline, or 0. */
int64_t exports_run_timers(struct exports *exports, int64_t now);

/* Call after adding a file to the route's spool. */
void route_notify(struct route *route);

/* Whether the spool is empty and no profile was refused. */
static inline bool route_is_delivered(const struct route *route)
{
	return route->status.state == EXPORTER_IDLE && !route->refused_count;
}

/* Whether any exporter is sending, or with `includes_backoff` has a retry to make. */
bool exports_are_busy(struct exports *exports, bool includes_backoff);

/* Also removes a temporary spool. */
void exports_stop(struct exports *exports);

/* For `convert` and `run` */

/* Sets the routes' elements of `paths`, which is indexed by output, to files in the spools. */
[[nodiscard]] int exports_set_spool_paths(struct exports *exports, const char **paths,
					  uint32_t index);

/* Runs `loop` until every spooled file has arrived, or logs each failure and returns -EIO. */
[[nodiscard]] int exports_deliver(struct exports *exports, struct loop *loop,
				  const struct options *options);
