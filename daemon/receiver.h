/*
 * Supervises the HTTP receiver of `serve --listen` (receiver/worker.h). The daemon owns
 * the listening socket, so clients wait in its backlog while the process restarts.
 */
#pragma once

#include "daemon/handshake.h"
#include "supervisor/restart_policy.h"
#include "supervisor/watchdog.h"
#include "supervisor/worker.h"

enum receiver_state {
	RECEIVER_DISABLED,
	RECEIVER_SERVING,
	RECEIVER_REPLACING, /* the process drains, because a setting needs a new one */
	RECEIVER_STOPPING,
};

struct receiver {
	/* Set by the owner. */
	struct loop *loop;
	struct tenant_table *tenants;
	struct acceptor *acceptor;

	enum receiver_state state;
	int socket;
	uint64_t setup_hash; /* of the settings that the running process cannot change */
	struct worker worker;
	struct restart_policy restart_policy;
	struct watchdog watchdog;
	int64_t log_suppressed_until;
};

/* Checks that `config` can serve `address`, without listening. Accepts an `address` of nullptr. */
[[nodiscard]] int receiver_check(const struct config *config, const char *address,
				 struct error *error);

/* Call after receiver_check(). The process starts in receiver_run_timers(). */
[[nodiscard]] int receiver_listen(struct receiver *receiver, const char *address,
				  struct error *error);

/* Applies the daemon's changed configuration. Requests in progress complete. */
void receiver_reload(struct receiver *receiver);

/* Returns the next deadline, or 0. */
int64_t receiver_run_timers(struct receiver *receiver, int64_t now);

/* Stops accepting. Keep running the daemon while receiver_is_running(). */
void receiver_drain(struct receiver *receiver);

static inline bool receiver_is_running(const struct receiver *receiver)
{
	return receiver->worker.pid;
}

void receiver_stop(struct receiver *receiver);
