#include "receiver/lease.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "receiver/control.h"
#include "shm/channel.h"

static constexpr uint32_t MAX_IDLE_LEASES = 128;
/* An idle connection counts against its tenant's max_connections. */
static constexpr int64_t IDLE_TIMEOUT = 2 * SECOND;
static constexpr int RETRY_MS = 50;

#define WAIT_EXCEEDED "within max_request_wait"

void lease_pool_init(struct lease_pool *pool, int control)
{
	*pool = (struct lease_pool){ control, PTHREAD_MUTEX_INITIALIZER };
	TAILQ_INIT(&pool->idle_leases);
}

static void free_lease(struct lease *lease)
{
	if (!lease)
		return;
	close_fd(&lease->socket);
	ring_unmap(&lease->ring);
	writer_release(&lease->writer);
	free(lease);
}

static text_t truncate_service(text_t service)
{
	return service.size ? (text_t){ service.data,
					strnlen(service.data, MIN(service.size, NAME_SIZE - 1)) }
			    : TEXT("");
}

bool lease_is_for_service(const struct lease *lease, text_t service)
{
	return text_equal(text_from_string(lease->service), truncate_service(service));
}

/* Call with the lock held. Accepts nullptr. */
static struct lease *remove_idle_lease(struct lease_pool *pool, struct lease *lease)
{
	if (lease) {
		TAILQ_REMOVE(&pool->idle_leases, lease, in_pool);
		pool->idle_count--;
	}
	return lease;
}

/* A `service` of nullptr matches any. */
static struct lease *take_idle_lease(struct lease_pool *pool, const char *tenant,
				     const text_t *service)
{
	pthread_mutex_lock(&pool->lock);
	struct lease *lease;
	TAILQ_FOREACH(lease, &pool->idle_leases, in_pool) {
		if (strcmp(lease->tenant, tenant) == 0 &&
		    (!service || lease_is_for_service(lease, *service)))
			break;
	}
	remove_idle_lease(pool, lease);
	pthread_mutex_unlock(&pool->lock);
	return lease;
}

void lease_pool_run_timers(struct lease_pool *pool, int64_t now)
{
	for (;;) {
		pthread_mutex_lock(&pool->lock);
		struct lease *oldest = TAILQ_LAST(&pool->idle_leases, lease_queue);
		bool has_expired = oldest && now - oldest->idle_since >= IDLE_TIMEOUT;
		remove_idle_lease(pool, has_expired ? oldest : nullptr);
		pthread_mutex_unlock(&pool->lock);
		if (!has_expired)
			return;
		free_lease(oldest);
	}
}

static int extend_part(struct part_writer *parts, size_t required_size)
{
	struct ring *ring = &container_of(parts, struct lease, writer.parts)->ring;
	if (!parts->start)
		ring_begin(ring);
	size_t used_size = part_get_size(parts), max_size = ring->capacity / 2;
	size_t capacity = MIN(ring_get_free_size(ring), max_size);
	if (used_size + required_size > capacity)
		return used_size + required_size > max_size ? -EMSGSIZE : -EAGAIN;
	part_set_memory(parts, ring_get_pointer(ring, ring->position), used_size, capacity);
	return 0;
}

static int publish_part(struct stackpipe_writer *writer)
{
	struct lease *lease = container_of(writer, struct lease, writer);
	int err = writer->parts.code;
	ring_end(&lease->ring, err ? 0 : part_seal(&writer->parts, PART_LAST));
	writer_reset(writer);
	if (!err)
		notification_send(lease->socket); /* lease_flush() detects a disconnection */
	return err;
}

static int connect_lease(struct lease *lease, int control, int64_t deadline, struct error *error)
{
	close_fd(&lease->socket);
	lease->socket = control_connect(control, lease->tenant);
	if (lease->socket < 0)
		return error_set(error, EAGAIN, "cannot connect to the daemon: %s",
				 strerror(-lease->socket));
	struct handshake_request handshake_request = { HANDSHAKE_MAGIC, HANDSHAKE_VERSION,
						       REQUEST_RING };
	memcpy(handshake_request.service, lease->service, sizeof(handshake_request.service));
	channel_send(lease->socket, &handshake_request, sizeof(handshake_request), -1,
		     MSG_DONTWAIT);
	int fd = handshake_finish(lease->socket, deadline_to_timeout_ms(deadline), error);
	if (fd < 0)
		return fd;
	int err = ring_map(&lease->ring, fd, RING_WRITER);
	close_fd(&fd);
	return err ? error_set(error, -err, "cannot map a ring: %s", strerror(-err)) : 0;
}

static struct lease *create_lease(const char *tenant, text_t service)
{
	struct lease *lease = malloc(sizeof(*lease));
	if (!lease)
		return nullptr;
	*lease = (struct lease){ .writer = { .parts.refill = extend_part, .finish = publish_part },
				 .socket = -1 };
	writer_reset(&lease->writer);
	snprintf(lease->tenant, sizeof(lease->tenant), "%s", tenant);
	service = truncate_service(service);
	memcpy(lease->service, service.data, service.size);
	return lease;
}

static struct lease *take_connected_lease(struct lease_pool *pool, const char *tenant,
					  text_t service)
{
	struct lease *lease;
	while ((lease = take_idle_lease(pool, tenant, &service)) &&
	       !notification_drain(lease->socket))
		free_lease(lease);
	return lease;
}

struct lease *lease_acquire(struct lease_pool *pool, const char *tenant, text_t service,
			    int64_t deadline, struct error *error)
{
	struct error refusal = {};
	do {
		struct lease *lease = take_connected_lease(pool, tenant, service);
		if (lease)
			return lease;
		struct error cause = {};
		lease = create_lease(tenant, service);
		if (lease && !connect_lease(lease, pool->control, deadline, &cause))
			return lease;
		free_lease(lease);
		refusal = cause.code ? cause : refusal;
		/* The tenant may be at its max_connections. */
		free_lease(take_idle_lease(pool, tenant, nullptr));
		poll(nullptr, 0, MIN(RETRY_MS, deadline_to_timeout_ms(deadline)));
	} while (deadline_to_timeout_ms(deadline));
	error_record(error, EAGAIN, "no ring became available " WAIT_EXCEEDED "%s%.300s",
		     refusal.code ? ": " : "", refusal.message);
	return nullptr;
}

bool lease_has_capacity(const struct lease *lease)
{
	return lease->ring.position - ring_get_read_position(&lease->ring) <=
	       lease->ring.capacity / 4;
}

static bool is_flushed(const struct lease *lease)
{
	return ring_get_read_position(&lease->ring) == lease->ring.position;
}

static int wait_for_release(struct lease *lease, int64_t deadline, struct error *error)
{
	for (;;) {
		bool is_connected = notification_drain(lease->socket);
		ring_request_notification(&lease->ring);
		if (is_flushed(lease))
			return 0;
		int timeout_ms = deadline_to_timeout_ms(deadline);
		if (!is_connected)
			return error_set(
				error, EAGAIN,
				"the daemon closed the ring before the profile was stored");
		if (!timeout_ms)
			return error_set(error, EAGAIN,
					 "the profile was not stored " WAIT_EXCEEDED);
		poll(&(struct pollfd){ lease->socket, POLLIN }, 1, timeout_ms);
	}
}

int lease_flush(struct lease *lease, int64_t deadline, struct error *error)
{
	int err = wait_for_release(lease, deadline, error);
	lease->is_broken |= err != 0;
	const struct ring_header *header = lease->ring.header;
	uint64_t rejection_count = atomic_load(&header->rejected);
	if (err || rejection_count == lease->seen_rejection_count)
		return err;
	lease->seen_rejection_count = rejection_count;
	return error_set(error, atomic_load(&header->rejection_code), "%.*s",
			 ERROR_MESSAGE_SIZE - 1, header->reason);
}

void lease_release(struct lease_pool *pool, struct lease *lease)
{
	if (lease->is_broken) {
		free_lease(lease);
		return;
	}
	pthread_mutex_lock(&pool->lock);
	lease->idle_since = clock_get_nanos(CLOCK_MONOTONIC);
	TAILQ_INSERT_HEAD(&pool->idle_leases, lease, in_pool);
	struct lease *evicted = ++pool->idle_count > MAX_IDLE_LEASES
					? TAILQ_LAST(&pool->idle_leases, lease_queue)
					: nullptr;
	remove_idle_lease(pool, evicted);
	pthread_mutex_unlock(&pool->lock);
	free_lease(evicted);
}
