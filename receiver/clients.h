/*
 * The HTTP connections: how many there are, and how long each may take. libmicrohttpd's own timeout
 * restarts with every byte, so it does not bound a slow client.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "receiver/protocol.h"

/* Connections beyond max_http_connections that are accepted only to be told so. */
constexpr uint32_t SPARE_CLIENT_COUNT = 64;

enum client_state {
	CLIENT_NEW,	   /* has not sent the headers of its first request */
	CLIENT_RECEIVING,  /* sends a body */
	CLIENT_PROCESSING, /* the receiver's own waits bound this */
	CLIENT_RESPONDING,
	CLIENT_IDLE,   /* between requests */
	CLIENT_CLOSED, /* its socket is shut down */
};

struct client {
	TAILQ_ENTRY(client) in_set;
	int socket;
	enum client_state state;
	int64_t state_since;
	const char *tenant; /* of the current request, or "" */
	bool is_excess;
};

/* Thread-safe. */
struct client_set {
	int control;
	bool uses_tls;
	pthread_mutex_t lock;
	TAILQ_HEAD(, client) clients; /* least recently changed first */
	uint64_t count;		      /* of those that are not closed or excess */
};

void clients_init(struct client_set *set, int control, bool uses_tls);

/*
 * At `max_count`, closes the connection that has been without a request the longest. If there is
 * none, the new client is excess. Returns nullptr if memory ran out.
 */
struct client *clients_add(struct client_set *set, int socket, uint64_t max_count);

/* Call before the socket is closed. */
void clients_remove(struct client_set *set, struct client *client);

/* Returns false if the client has been closed. `tenant` must outlive it. */
bool client_set_state(struct client_set *set, struct client *client, enum client_state state,
		      const char *tenant);

/* Closes the clients that have exceeded `request_timeout`, or have been idle for long. */
void clients_run_timers(struct client_set *set, int64_t request_timeout, int64_t now);

/* Whether some request is in progress, or is about to arrive on a new connection. */
bool clients_are_busy(struct client_set *set, int64_t now);
