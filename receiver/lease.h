/*
 * Connections to the daemon, each of which is for one tenant and service. A request leases one
 * exclusively, so every rejection in its ring is that request's.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "producer/client/writer.h"
#include "receiver/protocol.h"

struct lease {
	struct stackpipe_writer writer; /* commits to `ring` */
	TAILQ_ENTRY(lease) in_pool;
	char tenant[TENANT_NAME_SIZE], service[NAME_SIZE];
	int socket;
	struct ring ring;
	uint64_t seen_rejection_count;
	bool is_broken;
	int64_t idle_since;
};

/* Thread-safe. */
struct lease_pool {
	int control;
	pthread_mutex_t lock;
	TAILQ_HEAD(lease_queue, lease) idle_leases; /* most recently used first */
	uint32_t idle_count;
};

void lease_pool_init(struct lease_pool *pool, int control);

/* Closes the connections that have been idle for long. */
void lease_pool_run_timers(struct lease_pool *pool, int64_t now);

/* Waits for the daemon until the monotonic `deadline`. Returns nullptr after an error. */
struct lease *lease_acquire(struct lease_pool *pool, const char *tenant, text_t service,
			    int64_t deadline, struct error *error);

bool lease_is_for_service(const struct lease *lease, text_t service);

/* Whether a profile of the largest size fits without a flush. */
bool lease_has_capacity(const struct lease *lease);

/* Returns 0 once every committed profile is durable, or an error by the monotonic `deadline`. */
[[nodiscard]] int lease_flush(struct lease *lease, int64_t deadline, struct error *error);

/* The daemon still stores what was committed and not flushed. */
void lease_release(struct lease_pool *pool, struct lease *lease);
