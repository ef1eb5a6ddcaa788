/* A worker process that handles one request at a time. It starts with the first request. */
#pragma once

#include "supervisor/restart_policy.h"
#include "supervisor/watchdog.h"
#include "supervisor/worker.h"

struct request_worker {
	/* Set by the owner. */
	struct worker_spec plan;
	struct loop *loop;
	int64_t timeout;
	void (*on_message)(struct watch *control);

	struct worker process;
	struct restart_policy restart_policy;
	struct watchdog watchdog;
	bool is_busy; /* until request_worker_complete(), or until the process exits or stalls */
};

/* Returns -EAGAIN until request_worker_get_deadline() if the process cannot start yet. */
[[nodiscard]] int request_worker_send(struct request_worker *worker, const void *request,
				      size_t size, int64_t now);

/* Returns whether it received a message. Otherwise the process may have exited. */
bool request_worker_receive(struct request_worker *worker, void *message, size_t size, int64_t now);

/* Call after the last message of a response. */
void request_worker_complete(struct request_worker *worker);

/* Kills the process and abandons its request. The next request starts a new one. */
void request_worker_reset(struct request_worker *worker);

/* Kills a busy process that has made no progress for `timeout`. */
void request_worker_run_timers(struct request_worker *worker, int64_t now);

/* Returns the next time after `now` at which the watchdog or a restart is due, or 0. */
int64_t request_worker_get_deadline(const struct request_worker *worker, int64_t now);
