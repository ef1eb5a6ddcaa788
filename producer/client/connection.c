#include "producer/client/connection.h"

#include <poll.h>

#include "shm/channel.h"

static constexpr size_t LOCAL_RING_CAPACITY = 128 * MIB; /* the daemon's default */
static constexpr int RETRY_MS = 50;

void connection_init(struct connection *connection)
{
	connection->socket = -1;
	pthread_mutex_init(&connection->lock, nullptr);
	writer_reset(&connection->writer);
}

void connection_free(struct connection *connection)
{
	close_fd(&connection->socket);
	ring_unmap(&connection->ring);
	writer_release(&connection->writer);
	pthread_mutex_destroy(&connection->lock);
}

bool connection_claim(struct connection *connection)
{
	if (atomic_exchange_explicit(&connection->is_claimed, true, memory_order_acquire))
		return false;
	connection->owner_thread = pthread_self();
	return true;
}

void connection_unclaim(struct connection *connection)
{
	atomic_store_explicit(&connection->is_claimed, false, memory_order_release);
}

/* Call with the lock held. */
static void collect_rejections(struct connection *connection)
{
	const struct ring_header *header = connection->ring.header;
	uint64_t rejected = header ? atomic_load(&header->rejected) : 0;
	if (rejected == connection->seen_rejection_count || !header)
		return;
	connection->seen_rejection_count = rejected;
	error_clear(&connection->rejection);
	error_record(&connection->rejection, EREMOTEIO, "%.*s", ERROR_MESSAGE_SIZE - 1,
		     header->reason);
}

static void replace_ring(struct connection *connection, struct ring ring,
			 enum connection_state state)
{
	pthread_mutex_lock(&connection->lock);
	collect_rejections(connection);
	struct ring old = connection->ring;
	connection->ring = ring;
	connection->ring_generation++;
	connection->seen_rejection_count = 0;
	connection->state = state;
	if (state == CONNECTION_CONNECTED)
		error_clear(&connection->connect_error);
	pthread_mutex_unlock(&connection->lock);
	ring_unmap(&old);
}

static void disconnect(struct connection *connection, const struct error *cause)
{
	/* Retry at once after losing a connection, since a new daemon may already be listening. */
	connection->retry_deadline =
		connection_is_connected(connection)
			? 0
			: clock_get_nanos(CLOCK_MONOTONIC) + RETRY_MS * MILLISECOND;
	close_fd(&connection->socket);
	pthread_mutex_lock(&connection->lock);
	connection->state = CONNECTION_DISCONNECTED;
	connection->connect_error = *cause;
	pthread_mutex_unlock(&connection->lock);
}

static const struct error connection_closed_error = { -EPIPE, "the daemon closed the connection" };

static void count_drop(struct connection *connection, enum ring_drop cause)
{
	if (connection_is_connected(connection))
		atomic_fetch_add(&connection->ring.header->dropped[cause], 1);
	else
		connection->unreported_drops[cause]++;
}

/* Copies the profiles that no daemon has released. */
static void resend_unreleased(struct connection *connection, struct ring *to)
{
	const struct ring *from = &connection->ring;
	struct part_header part;
	for (uint64_t position = ring_get_read_position(from); position < from->position;
	     position += part.size) {
		memcpy(&part, ring_get_pointer(from, position), sizeof(part));
		if (part.size < sizeof(part) || part.size > from->position - position)
			return;

		ring_begin(to);
		bool is_within_limit = part.size <= to->capacity / 2;
		bool fits = is_within_limit && part.size <= ring_get_free_size(to);
		if (fits)
			memcpy(ring_get_pointer(to, to->position), ring_get_pointer(from, position),
			       part.size);
		ring_end(to, fits ? part.size : 0);
		if (fits)
			continue;

		count_drop(connection, is_within_limit ? RING_DROP_FULL : RING_DROP_TOO_LARGE);
		pthread_mutex_lock(&connection->lock);
		error_record(
			&connection->rejection, EREMOTEIO,
			"a held profile of %u bytes does not fit the daemon's max_profile_size",
			part.size);
		pthread_mutex_unlock(&connection->lock);
	}
}

static int adopt_ring(struct connection *connection, int fd, struct error *error)
{
	struct ring ring;
	int err = ring_map(&ring, fd, RING_WRITER);
	close_fd(&fd);
	if (err)
		return error_set(error, -err, "cannot map the daemon's ring: %s", strerror(-err));

	if (connection->ring.header)
		resend_unreleased(connection, &ring);
	for (int cause = 0; cause < RING_DROP_COUNT; cause++) {
		atomic_store(&ring.header->dropped[cause], connection->unreported_drops[cause]);
		connection->unreported_drops[cause] = 0;
	}
	replace_ring(connection, ring, CONNECTION_CONNECTED);
	if (ring.position)
		notification_send(connection->socket);
	return 0;
}

static void start_handshake(struct connection *connection, struct error *error)
{
	connection->socket =
		handshake_start(connection->path, &connection->identity->handshake_request,
				connection->identity->source_map_fd, error);
	if (connection->socket < 0)
		return;
	pthread_mutex_lock(&connection->lock);
	connection->state = CONNECTION_HANDSHAKING;
	pthread_mutex_unlock(&connection->lock);
}

void connection_poll(struct connection *connection, int wait_ms)
{
	if (connection_is_connected(connection)) {
		if (notification_drain(connection->socket))
			return;
		disconnect(connection, &connection_closed_error);
	}

	struct error error = {};
	if (connection->state == CONNECTION_DISCONNECTED) {
		if (clock_get_nanos(CLOCK_MONOTONIC) < connection->retry_deadline)
			return;
		start_handshake(connection, &error);
	}
	if (!error.code) {
		int fd = handshake_finish(connection->socket, wait_ms, &error);
		if (fd >= 0)
			adopt_ring(connection, fd, &error);
	}
	if (error.code)
		disconnect(connection, &error);
}

static int create_local_ring(struct connection *connection)
{
	struct ring ring;
	int fd = ring_create(LOCAL_RING_CAPACITY);
	int err = fd < 0 ? fd : ring_map(&ring, fd, RING_WRITER);
	close_fd(&fd);
	if (err)
		return -ENOMEM;
	replace_ring(connection, ring, connection->state);
	return 0;
}

int connection_refill(struct part_writer *parts, size_t required_size)
{
	struct connection *connection = container_of(parts, struct connection, writer.parts);
	struct ring *ring = &connection->ring;
	int err = ring->header ? 0 : create_local_ring(connection);
	if (err)
		return err;
	if (!parts->start)
		ring_begin(ring);

	size_t used_size = part_get_size(parts),
	       capacity = MIN(ring_get_free_size(ring), ring->capacity / 2);
	if (used_size + required_size > capacity)
		return used_size + required_size > ring->capacity / 2 ? -EMSGSIZE : -ENOSPC;
	part_set_memory(parts, ring_get_pointer(ring, ring->position), used_size, capacity);
	return 0;
}

int connection_publish(struct connection *connection)
{
	struct part_writer *parts = &connection->writer.parts;
	int err = parts->code;
	if (connection->ring.header)
		ring_end(&connection->ring, err ? 0 : part_seal(parts, PART_LAST));
	writer_reset(&connection->writer);

	if (err == -ENOSPC || err == -EMSGSIZE)
		count_drop(connection, err == -ENOSPC ? RING_DROP_FULL : RING_DROP_TOO_LARGE);
	/* Also after a drop, as the ring may be full because the daemon is gone. */
	if (connection_is_connected(connection) && !notification_send(connection->socket))
		disconnect(connection, &connection_closed_error);
	if (!connection_is_connected(connection))
		connection_poll(connection, 0);
	return err || connection_is_connected(connection) ? err : STACKPIPE_HELD;
}

struct flush_target {
	uint64_t ring_generation, position;
};

/* Returns the result that a flush would have if it timed out now. */
static int get_flush_status(struct connection *connection, struct flush_target *target)
{
	pthread_mutex_lock(&connection->lock);
	const struct ring_header *header = connection->ring.header;
	if (target->ring_generation != connection->ring_generation && header)
		*target = (struct flush_target){ connection->ring_generation,
						 atomic_load(&header->committed) };

	int result = connection_is_connected(connection) ? -ETIMEDOUT : -ENOTCONN;
	if (!header || atomic_load(&header->released) >= target->position) {
		collect_rejections(connection);
		result = connection->rejection.code;
		connection->rejection.code = 0;
	}
	pthread_mutex_unlock(&connection->lock);
	return result;
}

int connection_flush(struct connection *connection, int64_t deadline)
{
	for (struct flush_target target = {};;) {
		bool is_claimed = connection_claim(connection);
		if (is_claimed) {
			connection_poll(connection, 0);
			if (connection_is_connected(connection))
				ring_request_notification(&connection->ring);
		}

		int result = get_flush_status(connection, &target);
		int wait_ms = result == -ETIMEDOUT || result == -ENOTCONN
				      ? deadline_to_timeout_ms(deadline)
				      : 0;
		/* With no socket to wait on, poll at a fixed interval. */
		struct pollfd socket = { is_claimed ? connection->socket : -1, POLLIN, 0 };
		int poll_interval_ms = is_claimed ? RETRY_MS : 1;
		if (wait_ms)
			poll(&socket, 1,
			     socket.fd < 0 && (wait_ms < 0 || wait_ms > poll_interval_ms)
				     ? poll_interval_ms
				     : wait_ms);
		if (is_claimed)
			connection_unclaim(connection);
		if (!wait_ms)
			return result;
	}
}

void connection_reset_after_fork(struct connection *connection)
{
	close_fd(&connection->socket);
	pthread_mutex_init(&connection->lock, nullptr);
	connection->state = CONNECTION_DISCONNECTED;
	connection->ring = (struct ring){}; /* it is not mapped in the child */
	connection->retry_deadline = 0;
	connection->seen_rejection_count = 0;
	error_clear(&connection->rejection);
	memset(connection->unreported_drops, 0, sizeof(connection->unreported_drops));

	/*
	 * Another thread's claim is never released, since that thread may have left the writer in
	 * an inconsistent state.
	 */
	if (atomic_load(&connection->is_claimed) &&
	    pthread_equal(connection->owner_thread, pthread_self()))
		parts_set_error(&connection->writer.parts, -ECANCELED);
}
