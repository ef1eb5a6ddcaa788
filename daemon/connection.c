#include "daemon/connection.h"

#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

void connection_set_init(struct connection_set *set, struct loop *loop)
{
	*set = (struct connection_set){ .loop = loop };
	TAILQ_INIT(&set->ready_list);
	TAILQ_INIT(&set->idle_list);
}

struct connection *connection_create(struct connection_set *set, struct tenant *tenant,
				     struct watch socket)
{
	struct connection *connection = malloc(sizeof(*connection));
	if (!connection)
		return nullptr;
	*connection = (struct connection){
		.set = set,
		.tenant = tenant,
		.id = ++set->last_id,
		.socket = socket,
		.ring_fd = -1,
		.map_archive_fd = -1,
	};
	if (loop_add(set->loop, &connection->socket)) {
		free(connection);
		return nullptr;
	}
	STAILQ_INIT(&connection->jobs);
	LIST_INSERT_HEAD(&tenant->connections, connection, in_tenant);
	tenant_acquire(tenant, RESOURCE_SOCKETS, 1);
	set->open_count++;
	return connection;
}

static void free_connection(struct connection *connection)
{
	tenant_release(connection->tenant, RESOURCE_SOCKETS, 1);
	LIST_REMOVE(connection, in_tenant);
	close_fd(&connection->socket.fd);
	free(connection);
}

void connection_set_tenant(struct connection *connection, struct tenant *tenant)
{
	tenant_release(connection->tenant, RESOURCE_SOCKETS, 1);
	LIST_REMOVE(connection, in_tenant);
	connection->tenant = tenant;
	LIST_INSERT_HEAD(&tenant->connections, connection, in_tenant);
	tenant_acquire(tenant, RESOURCE_SOCKETS, 1);
}

int connection_create_ring(struct connection *connection)
{
	uint64_t capacity = RING_MIN_CAPACITY;
	while (capacity / 2 < connection->tenant->config.max_profile_size)
		capacity *= 2;
	connection->ring_fd = ring_create(capacity);
	int err = connection->ring_fd < 0
			  ? connection->ring_fd
			  : ring_map(&connection->ring, connection->ring_fd, RING_READER);
	if (!err)
		tenant_acquire(connection->tenant, RESOURCE_RINGS, 1);
	return err;
}

static void stop_receiving(struct connection *connection)
{
	/* The producer's notifications now fail, which tells it to keep any later commit. */
	shutdown(connection->socket.fd, SHUT_RD);
	loop_remove(connection->set->loop, &connection->socket);
	if (connection->ring.header)
		connection->end_position = atomic_load(&connection->ring.header->committed);
	connection->set->open_count--;
	connection_mark_ready(connection);
}

static void release_ring(struct connection *connection)
{
	if (connection->ring.header)
		tenant_release(connection->tenant, RESOURCE_RINGS, 1);
	if (connection->has_slot)
		vector_push(&connection->set->closed_slots, connection->slot);
	connection_clear_idle(connection);
	ring_unmap(&connection->ring);
	close_fd(&connection->ring_fd);
	close_fd(&connection->map_archive_fd);
	shutdown(connection->socket.fd, SHUT_RDWR);
}

void connection_advance(struct connection *connection, enum connection_state state)
{
	if (state <= connection->state)
		return;
	connection->state = state;
	if (state == CONNECTION_DRAINING)
		stop_receiving(connection);
	else if (state == CONNECTION_LINGERING)
		release_ring(connection);
}

static bool has_unread_messages(const struct connection *connection)
{
	int size = 0;
	return !ioctl(connection->socket.fd, SIOCOUTQ, &size) && size > 0;
}

void connection_close(struct connection *connection)
{
	connection_advance(connection, CONNECTION_LINGERING);
	if (!has_unread_messages(connection))
		free_connection(connection);
}

void connection_mark_ready(struct connection *connection)
{
	if (!connection->is_in_ready_list)
		TAILQ_INSERT_TAIL(&connection->set->ready_list, connection, in_ready_list);
	connection->is_in_ready_list = true;
}

void connection_mark_idle(struct connection *connection, int64_t now)
{
	connection->idle_since = now;
	TAILQ_INSERT_TAIL(&connection->set->idle_list, connection, in_idle_list);
}

void connection_clear_idle(struct connection *connection)
{
	if (connection->idle_since)
		TAILQ_REMOVE(&connection->set->idle_list, connection, in_idle_list);
	connection->idle_since = 0;
}

void connections_free_lingering(struct tenant_table *tenants)
{
	FOR_EACH_TENANT(tenant, tenants) {
		struct connection *connection = LIST_FIRST(&tenant->connections), *next;
		for (; connection; connection = next) {
			next = LIST_NEXT(connection, in_tenant);
			if (connection->state == CONNECTION_LINGERING &&
			    !has_unread_messages(connection))
				free_connection(connection);
		}
	}
}

void connections_free_all(struct tenant *tenant)
{
	for (struct connection *connection = LIST_FIRST(&tenant->connections), *next; connection;
	     connection = next) {
		next = LIST_NEXT(connection, in_tenant);
		free_connection(connection);
	}
}

/* The connection with the highest rank is evicted. Rank 0 is never evicted. */
static int get_eviction_rank(const struct connection *connection, enum resource resource)
{
	if (connection->state == CONNECTION_DRAINING)
		return 0;
	if (!connection->ring.header)
		return resource == RESOURCE_SOCKETS ? 3 : 0;
	return connection->job_count ? 1 : 2;
}

void connections_evict_one(struct tenant *tenant, enum resource resource)
{
	struct connection *connection, *victim = nullptr;
	int victim_rank = 0;
	LIST_FOREACH(connection, &tenant->connections, in_tenant) {
		int rank = get_eviction_rank(connection, resource);
		if (rank > victim_rank) {
			victim = connection;
			victim_rank = rank;
		}
	}
	if (!victim) /* all are draining, so they free the resource soon */
		return;

	tenant->stats.evicted_connections++;
	tenant_log(tenant, "closed a connection: the host is at max_connections, and this tenant "
			   "is above its equal share");
	if (victim->state == CONNECTION_LINGERING)
		free_connection(victim);
	else
		connection_advance(victim, CONNECTION_DRAINING);
}
