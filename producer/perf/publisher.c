#include "producer/perf/publisher.h"

#include <stdio.h>

#include "base/log.h"
#include "producer/client/producer.h"
#include "producer/client/writer.h"

/* While the daemon is unreachable, newer profiles are dropped once these are reached. */
static constexpr size_t MAX_PENDING_SIZE = 32 * MIB;
static constexpr uint32_t MAX_CONNECTION_COUNT = 2048;
static constexpr size_t CONNECTION_OVERHEAD = 8 * KIB;

static void log_first_error(struct publisher *publisher, const char *message)
{
	if (!publisher->has_logged_error)
		log_line("cannot deliver profiles to %s: %s", publisher->socket, message);
	publisher->has_logged_error = true;
}

static struct publisher_connection *open_connection(struct publisher *publisher, uint32_t uid,
						    const char *service, const char *version)
{
	VECTOR_FOR_EACH(connection, &publisher->connections) {
		if (connection->uid == uid && strcmp(connection->service, service) == 0 &&
		    strcmp(connection->version, version) == 0)
			return connection;
	}
	struct publisher_connection connection = { .uid = uid };
	snprintf(connection.service, sizeof(connection.service), "%s", service);
	snprintf(connection.version, sizeof(connection.version), "%s", version);
	struct stackpipe_producer_options options = {
		.size = sizeof(options),
		.socket = publisher->socket,
		.service = connection.service,
		.version = connection.version,
		.flags = STACKPIPE_RELAY,
		.wait_ms = -1,
		.environment = (const char *const[]){ nullptr },
	};
	if (vector_get_count(&publisher->connections) < MAX_CONNECTION_COUNT &&
	    !producer_open_for_uid(&options, uid, &connection.producer) &&
	    vector_push(&publisher->connections, connection))
		return vector_get_end(&publisher->connections) - 1;
	stackpipe_producer_close(connection.producer);
	return nullptr;
}

struct publisher_connection *publisher_connect(struct publisher *publisher, uint32_t uid,
					       const char *service, const char *version)
{
	if (publisher->pending_size >= MAX_PENDING_SIZE)
		publisher_poll(publisher, 0);
	struct publisher_connection *connection =
		publisher->pending_size < MAX_PENDING_SIZE
			? open_connection(publisher, uid, service, version)
			: nullptr;
	publisher->dropped_count += !connection;
	return connection;
}

void publisher_commit(struct publisher *publisher, struct publisher_connection *connection,
		      struct stackpipe_writer *writer, const struct stackpipe_info *info)
{
	size_t size = (writer ? part_get_size(&writer->parts) : 0) +
		      (connection->size ? 0 : CONNECTION_OVERHEAD);
	int result = stackpipe_commit(writer, info);
	if (result < 0) {
		publisher->dropped_count++;
		log_first_error(publisher, strerror(-result));
		return;
	}
	connection->profile_count++;
	connection->size += size;
	publisher->pending_size += size;
}

void publisher_poll(struct publisher *publisher, int timeout_ms)
{
	int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) + timeout_ms * MILLISECOND;
	uint32_t kept_count = 0;
	VECTOR_FOR_EACH(connection, &publisher->connections) {
		int err = stackpipe_flush(connection->producer, deadline_to_timeout_ms(deadline));
		char message[ERROR_MESSAGE_SIZE] = "";
		if (err)
			stackpipe_producer_error(connection->producer, message, sizeof(message));
		if (*message)
			log_first_error(publisher, message);
		if (err && err != -EREMOTEIO) {
			publisher->connections.items[kept_count++] = *connection;
			continue;
		}
		publisher->dropped_count += err != 0; /* at least one; the daemon counts each */
		publisher->pending_size -= connection->size;
		stackpipe_producer_close(connection->producer);
	}
	vector_truncate(&publisher->connections, kept_count);
}

void publisher_close(struct publisher *publisher)
{
	VECTOR_FOR_EACH(connection, &publisher->connections) {
		publisher->dropped_count += connection->profile_count;
		stackpipe_producer_close(connection->producer);
	}
	vector_free(&publisher->connections);
}
