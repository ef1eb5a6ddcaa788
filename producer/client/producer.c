/* A live producer: a pool of connections that threads share, and that survives fork(). */
#include <stdio.h>
#include <stdlib.h>
#include <sys/un.h>

#include "producer/client/connection.h"
#include "producer/client/producer.h"

#define DEFAULT_WAIT_MS 100

struct stackpipe_producer {
	struct stackpipe_producer *next;
	_Atomic(struct connection *) connections; /* only grows, until the close */
	struct identity identity;
	char path[sizeof(((struct sockaddr_un *)0)->sun_path)];
};

#define FOR_EACH_CONNECTION(each, producer)                                                        \
	for (struct connection *each = atomic_load(&(producer)->connections); each;                \
	     (each) = (each)->next)

/* Every open producer, for the fork handlers. */
static struct stackpipe_producer *producers;
static pthread_mutex_t producers_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_producers(void)
{
	pthread_mutex_lock(&producers_lock);
}

static void unlock_producers(void)
{
	pthread_mutex_unlock(&producers_lock);
}

static void reset_producers_in_child(void)
{
	for (struct stackpipe_producer *producer = producers; producer; producer = producer->next) {
		identity_regenerate_id(&producer->identity);
		FOR_EACH_CONNECTION(connection, producer)
			connection_reset_after_fork(connection);
	}
	unlock_producers();
}

static int register_producer(struct stackpipe_producer *producer)
{
	static bool has_fork_handlers;

	lock_producers();
	if (!has_fork_handlers)
		has_fork_handlers =
			!pthread_atfork(lock_producers, unlock_producers, reset_producers_in_child);
	producer->next = producers;
	producers = producer;
	int err = has_fork_handlers ? 0 : -ENOMEM;
	unlock_producers();
	return err;
}

static void unregister_producer(struct stackpipe_producer *producer)
{
	lock_producers();
	struct stackpipe_producer **link = &producers;
	while (*link && *link != producer)
		link = &(*link)->next;
	if (*link)
		*link = producer->next;
	unlock_producers();
}

static void complete_info(struct stackpipe_writer *writer, struct stackpipe_info *info)
{
	if (!info->time_nanos)
		info->time_nanos = clock_get_nanos(CLOCK_REALTIME);
	if (is_all_zero(info->id, sizeof(info->id)))
		get_random_bytes(info->id, sizeof(info->id));
	identity_write(container_of(writer, struct connection, writer)->identity, writer);
}

static int finish_profile(struct stackpipe_writer *writer)
{
	struct connection *connection = container_of(writer, struct connection, writer);
	int result = connection_publish(connection);

	/* The other connections may hold profiles too, and may stay unused for a long time. */
	FOR_EACH_CONNECTION(other, connection->producer) {
		if (other == connection || !connection_claim(other))
			continue;
		if (other->ring.header &&
		    ring_get_read_position(&other->ring) != other->ring.position)
			connection_poll(other, 0);
		connection_unclaim(other);
	}
	connection_unclaim(connection);
	return result;
}

static struct connection *claim_connection(struct stackpipe_producer *producer)
{
	FOR_EACH_CONNECTION(connection, producer) {
		if (connection_claim(connection))
			return connection;
	}

	struct connection *connection = malloc(sizeof(*connection));
	if (!connection)
		return nullptr;
	*connection = (struct connection){
		.writer = { .parts.refill = connection_refill,
			    .complete = complete_info,
			    .finish = finish_profile },
		.producer = producer,
		.identity = &producer->identity,
		.path = producer->path,
	};
	connection_init(connection);
	connection_claim(connection);
	while (!atomic_compare_exchange_weak(&producer->connections, &connection->next, connection))
		continue;
	return connection;
}

static int initialize_producer(struct stackpipe_producer *producer,
			       const struct stackpipe_producer_options *options,
			       enum request request, uint32_t uid)
{
	const char *path = options->socket ? options->socket
					   : get_environment_variable(options, "STACKPIPE_SOCKET");
	if (!path || !*path)
		return -EDESTADDRREQ;
	if (strlen(path) >= sizeof(producer->path))
		return -ENAMETOOLONG;
	memcpy(producer->path, path, strlen(path));

	int err = identity_init(&producer->identity, options);
	producer->identity.handshake_request.request = request;
	producer->identity.handshake_request.uid = uid;
	if (!err)
		err = register_producer(producer);
	if (err)
		return err;

	struct connection *connection = claim_connection(producer);
	if (!connection)
		return -ENOMEM;
	connection_poll(connection, options->wait_ms ? MAX(options->wait_ms, 0) : DEFAULT_WAIT_MS);
	connection_unclaim(connection);
	return 0;
}

static int open_producer(const struct stackpipe_producer_options *options, enum request request,
			 uint32_t uid, struct stackpipe_producer **producer)
{
	*producer = nullptr;
	struct stackpipe_producer_options copy;
	if (copy_sized_struct(&copy, sizeof(copy), options) || copy.flags & ~STACKPIPE_RELAY)
		return -EINVAL;

	struct stackpipe_producer *opened = calloc(1, sizeof(*opened));
	int err = opened ? initialize_producer(opened, &copy, request, uid) : -ENOMEM;
	if (err)
		stackpipe_producer_close(opened);
	else
		*producer = opened;
	return err;
}

int stackpipe_producer_open(const struct stackpipe_producer_options *options,
			    struct stackpipe_producer **producer)
{
	return open_producer(options, REQUEST_RING, 0, producer);
}

int producer_open_for_uid(const struct stackpipe_producer_options *options, uint32_t uid,
			  struct stackpipe_producer **producer)
{
	return open_producer(options, REQUEST_RECORDER_RING, uid, producer);
}

void stackpipe_producer_close(struct stackpipe_producer *producer)
{
	if (!producer)
		return;
	unregister_producer(producer);
	for (struct connection *connection = producer->connections, *next; connection;
	     connection = next) {
		next = connection->next;
		/* Sends held profiles if the handshake response has arrived. */
		if (connection->state != CONNECTION_DISCONNECTED && connection_claim(connection))
			connection_poll(connection, 0);
		connection_free(connection);
		free(connection);
	}
	identity_free(&producer->identity);
	free(producer);
}

struct stackpipe_writer *stackpipe_begin(struct stackpipe_producer *producer)
{
	struct connection *connection = producer ? claim_connection(producer) : nullptr;
	if (!connection)
		return nullptr;
	if (!connection_is_connected(connection))
		connection_poll(connection, 0);
	return &connection->writer;
}

int stackpipe_flush(struct stackpipe_producer *producer, int timeout_ms)
{
	if (!producer)
		return -ENOTCONN;

	int64_t deadline =
		timeout_ms < 0 ? 0 : clock_get_nanos(CLOCK_MONOTONIC) + timeout_ms * MILLISECOND;
	int result = 0;
	FOR_EACH_CONNECTION(connection, producer) {
		int err = connection_flush(connection, deadline);
		/* A rejection is reported only once, so it takes precedence. */
		if (!result || err == -EREMOTEIO)
			result = err;
	}
	return result;
}

void stackpipe_producer_error(struct stackpipe_producer *producer, char *message, size_t size)
{
	if (size)
		*message = '\0';
	if (!producer)
		return;
	FOR_EACH_CONNECTION(connection, producer) {
		pthread_mutex_lock(&connection->lock);
		const struct error *latest = connection->connect_error.code
						     ? &connection->connect_error
						     : &connection->rejection;
		if (*latest->message)
			snprintf(message, size, "%s", latest->message);
		pthread_mutex_unlock(&connection->lock);
	}
}
