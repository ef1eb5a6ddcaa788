/*
 * One socket to the daemon and one ring. While disconnected, the ring is the last one received from
 * a daemon, or a local one; its profiles are copied to the next daemon's ring.
 *
 * The thread that set `is_claimed` owns the connection. Other threads may only read the fields that
 * `lock` protects.
 */
#pragma once

#include <pthread.h>

#include "producer/client/identity.h"
#include "producer/client/writer.h"

enum connection_state {
	CONNECTION_DISCONNECTED, /* no socket; the next attempt is at `retry_deadline` */
	CONNECTION_HANDSHAKING,	 /* the request is sent, and the response has not arrived */
	CONNECTION_CONNECTED,	 /* a daemon reads `ring` */
};

struct connection {
	struct stackpipe_writer writer;
	struct connection *next;
	struct stackpipe_producer *producer;
	const struct identity *identity;
	const char *path;
	atomic_bool is_claimed;
	pthread_t owner_thread;

	int socket;
	int64_t retry_deadline;
	uint64_t unreported_drops[RING_DROP_COUNT];

	/* Protects the fields below. It is held only for a few loads and stores. */
	pthread_mutex_t lock;
	enum connection_state state; /* changed only by the owner */
	struct ring ring;
	uint64_t ring_generation;
	uint64_t seen_rejection_count; /* of the ring's count */
	struct error rejection;	       /* the latest; a flush that reports it clears its code */
	struct error connect_error;
};

static inline bool connection_is_connected(const struct connection *connection)
{
	return connection->state == CONNECTION_CONNECTED;
}

void connection_init(struct connection *connection);
void connection_free(struct connection *connection);

bool connection_claim(struct connection *connection);
void connection_unclaim(struct connection *connection);

/* Detects a disconnection and advances reconnection. Waits at most `wait_ms` for the handshake. */
void connection_poll(struct connection *connection, int wait_ms);

/* The writer's `refill`. */
int connection_refill(struct part_writer *parts, size_t required_size);

/* Publishes or drops the writer's profile, and returns what stackpipe_commit() does. */
int connection_publish(struct connection *connection);

/* Waits as stackpipe_flush() does, until a monotonic `deadline` unless it is 0. Needs no claim. */
int connection_flush(struct connection *connection, int64_t deadline);

/* In a forked child: closes the parent's socket and drops its ring. */
void connection_reset_after_fork(struct connection *connection);
