#include "receiver/clients.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "receiver/control.h"

/* Longer than the 90 s after which Go's and Rust's clients close a connection themselves. */
static constexpr int64_t IDLE_TIMEOUT = 120 * SECOND;
/* In this time a connection is expected to send its first request. */
static constexpr int64_t NEW_CLIENT_GRACE = SECOND;

void clients_init(struct client_set *set, int control, bool uses_tls)
{
	*set = (struct client_set){ control, uses_tls, PTHREAD_MUTEX_INITIALIZER };
	TAILQ_INIT(&set->clients);
}

/* Call these two with the lock held. */
static void close_client(struct client_set *set, struct client *client)
{
	set->count -= client->state != CLIENT_CLOSED && !client->is_excess;
	client->state = CLIENT_CLOSED;
}

static void disconnect_client(struct client_set *set, struct client *client)
{
	shutdown(client->socket, SHUT_RDWR);
	close_client(set, client);
}

static bool is_unused(const struct client *client, int64_t now)
{
	return client->state == CLIENT_IDLE ||
	       (client->state == CLIENT_NEW && now - client->state_since >= NEW_CLIENT_GRACE);
}

static void evict_unused_client(struct client_set *set, int64_t now)
{
	struct client *client;
	TAILQ_FOREACH(client, &set->clients, in_set) {
		if (!client->is_excess && is_unused(client, now)) {
			disconnect_client(set, client);
			return;
		}
	}
}

struct client *clients_add(struct client_set *set, int socket, uint64_t max_count)
{
	struct client *client = malloc(sizeof(*client));
	if (!client)
		return nullptr;
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	pthread_mutex_lock(&set->lock);
	if (set->count >= max_count)
		evict_unused_client(set, now);
	*client = (struct client){ .socket = socket,
				   .state_since = now,
				   .tenant = "",
				   .is_excess = set->count >= max_count };
	set->count += !client->is_excess;
	TAILQ_INSERT_TAIL(&set->clients, client, in_set);
	pthread_mutex_unlock(&set->lock);
	return client;
}

void clients_remove(struct client_set *set, struct client *client)
{
	pthread_mutex_lock(&set->lock);
	close_client(set, client);
	TAILQ_REMOVE(&set->clients, client, in_set);
	pthread_mutex_unlock(&set->lock);
	free(client);
}

bool client_set_state(struct client_set *set, struct client *client, enum client_state state,
		      const char *tenant)
{
	pthread_mutex_lock(&set->lock);
	bool is_open = client->state != CLIENT_CLOSED;
	if (is_open) {
		if (state == CLIENT_CLOSED)
			close_client(set, client);
		client->state = state;
		client->state_since = clock_get_nanos(CLOCK_MONOTONIC);
		client->tenant = tenant;
		TAILQ_REMOVE(&set->clients, client, in_set);
		TAILQ_INSERT_TAIL(&set->clients, client, in_set);
	}
	pthread_mutex_unlock(&set->lock);
	return is_open;
}

/* libmicrohttpd cannot respond in the middle of a request, so this writes to the socket itself. */
static void refuse_slow_client(const struct client_set *set, const struct client *client,
			       int64_t request_timeout)
{
	struct error error = {};
	error_record(&error, ETIME, "the request did not arrive within the request_timeout of %g s",
		     (double)request_timeout / SECOND);
	control_report(set->control, client->tenant, &error);
	if (set->uses_tls)
		return;
	char response[2 * ERROR_MESSAGE_SIZE];
	snprintf(response, sizeof(response),
		 "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: text/plain\r\n"
		 "Content-Length: %zu\r\n\r\n%s",
		 strlen(error.message), error.message);
	send(client->socket, response, strlen(response), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static bool has_timed_out(const struct client *client, int64_t request_timeout, int64_t now)
{
	if (client->state == CLIENT_PROCESSING || client->state == CLIENT_CLOSED)
		return false;
	int64_t timeout = client->state == CLIENT_IDLE ? IDLE_TIMEOUT : request_timeout;
	return now - client->state_since >=
	       (client->is_excess ? MIN(timeout, NEW_CLIENT_GRACE) : timeout);
}

void clients_run_timers(struct client_set *set, int64_t request_timeout, int64_t now)
{
	pthread_mutex_lock(&set->lock);
	struct client *client;
	TAILQ_FOREACH(client, &set->clients, in_set) {
		if (!has_timed_out(client, request_timeout, now))
			continue;
		if (client->state <= CLIENT_RECEIVING && !client->is_excess)
			refuse_slow_client(set, client, request_timeout);
		disconnect_client(set, client);
	}
	pthread_mutex_unlock(&set->lock);
}

bool clients_are_busy(struct client_set *set, int64_t now)
{
	pthread_mutex_lock(&set->lock);
	struct client *client;
	TAILQ_FOREACH(client, &set->clients, in_set) {
		if (client->state != CLIENT_CLOSED && !is_unused(client, now))
			break;
	}
	pthread_mutex_unlock(&set->lock);
	return client;
}
