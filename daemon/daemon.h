/*
 * The supervisor of live producers. Each module uses only those that are listed after it.
 *
 *   server      `serve`: builds a daemon with a store sink, and runs it until a signal
 *   reload      applies new settings after SIGHUP
 *   receiver    supervises the HTTP receiver
 *   daemon      connects the modules below to one event loop and the pipelines
 *   listener    the sockets, and which tenant a client is
 *   handshake   gives a client a ring or the statistics
 *   metrics     the Prometheus endpoint
 *   stats       the statistics as text, JSON and metrics
 *   recovery    replaces workers, and replays their jobs
 *   dispatcher  sends jobs to the pipelines, and applies their reports
 *   executor    starts and stops one pipeline
 *   plugins     the pending outputs and timeouts of plug-in encoders
 *   ingest      turns commits into jobs, and releases ring space
 *   scheduler   which job runs next
 *   placement   which pipeline runs it
 *   sink        store_sink (with services, retention and spools), or merge_sink
 *   job, connection, admission, tenant, settings, config
 */
#pragma once

#include "daemon/listener.h"
#include "daemon/metrics.h"
#include "daemon/recovery.h"

enum daemon_state {
	DAEMON_SERVING,
	DAEMON_DRAINING,
};

struct daemon {
	/* Set by the owner. daemon_start() sets the pipeline's loop and sink. */
	struct config config;
	struct pipeline pipeline; /* the first, whose settings the others copy */
	struct sink *sink;

	enum daemon_state state;
	struct loop loop;
	struct tenant_table tenants;
	struct acceptor acceptor;
	struct listener_set listeners;
	struct dispatcher dispatcher;
	struct metrics metrics;
};

/* For `pipeline.events`. An owner with its own events passes on the reports of the daemon's jobs.
 */
extern const struct pipeline_events daemon_events;

/* For `pipeline.adjust`: selects the source maps of a profile's tenant. */
adjust_options_fn daemon_apply_tenant_options;

/* Call daemon_stop() even after a failure. */
[[nodiscard]] int daemon_start(struct daemon *daemon, const char *socket_path, struct error *error);

/* Adds the configured and the stored tenants that the daemon does not have yet. */
[[nodiscard]] int daemon_add_tenants(struct daemon *daemon, struct error *error);

/* Does what is due, then waits for events until `deadline` at most, unless that is 0. */
void daemon_run_once(struct daemon *daemon, int64_t deadline);

/* Stops taking profiles. Keep running the daemon until daemon_is_drained(). */
void daemon_drain(struct daemon *daemon);
bool daemon_is_drained(const struct daemon *daemon);
void daemon_stop(struct daemon *daemon);
