#include "daemon/handshake.h"

#include <pthread.h>
#include <unistd.h>

#include "daemon/admission.h"
#include "shm/channel.h"
#include "shm/map_archive.h"

static int send_welcome(int socket, struct handshake_response *handshake_response, int fd)
{
	handshake_response->magic = HANDSHAKE_MAGIC;
	handshake_response->version = HANDSHAKE_VERSION;
	return channel_send(socket, handshake_response, sizeof(*handshake_response), fd,
			    MSG_DONTWAIT);
}

void handshake_refuse(int socket, const struct error *error)
{
	struct handshake_response handshake_response = {};
	error_record(&handshake_response.refusal, ECONNREFUSED, "%s", error->message);
	send_welcome(socket, &handshake_response, -1);
}

static void refuse_tenant(struct tenant *tenant, int socket, const struct error *error)
{
	tenant->stats.refused_connections++;
	tenant_log(tenant, "refused a connection: %s", error->message);
	handshake_refuse(socket, error);
}

static int admit_connection(const struct admission_request *request, struct error *error)
{
	struct tenant *victim;
	int err = admission_check(request, &victim, error);
	if (request->resource == RESOURCE_SOCKETS && (err || victim)) {
		connections_free_lingering(request->tenant->table);
		error_clear(error);
		err = admission_check(request, &victim, error);
	}
	if (victim)
		connections_evict_one(victim, request->resource);
	return err;
}

static int respond_with_ring(struct connection *connection, struct error *error)
{
	struct admission_request request = { connection->tenant, RESOURCE_RINGS, 1 };
	int err = admit_connection(&request, error);
	if (err)
		return err;
	err = connection_create_ring(connection);
	if (err)
		return error_set(error, -err, "the daemon cannot create a ring: %s",
				 strerror(-err));
	return send_welcome(connection->socket.fd, &(struct handshake_response){},
			    connection->ring_fd);
}

/* Root counts only on the main socket, since a tenant's socket may be mounted in a container. */
static bool is_recorder(const struct connection *connection, uid_t uid)
{
	VECTOR_FOR_EACH(recorder, &connection->tenant->table->config->recorders) {
		if (*recorder == uid)
			return true;
	}
	return !uid && connection->is_operator;
}

/* Moves the connection to the tenant of the user whose processes it has sampled. */
static int respond_to_recorder(struct connection *connection, struct error *error)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	getsockopt(connection->socket.fd, SOL_SOCKET, SO_PEERCRED, &peer,
		   &(socklen_t){ sizeof(peer) });
	uint32_t uid = connection->handshake_request.uid;
	if (uid == peer.uid)
		return respond_with_ring(connection, error);
	if (!is_recorder(connection, peer.uid))
		return error_set(
			error, EPERM,
			"uid %u may not send profiles for uid %u: only root on the main socket, or a recorder in [daemon], may",
			peer.uid, uid);
	struct tenant *tenant = tenant_find_by_uid(connection->tenant->table, uid);
	if (!tenant)
		return error_set(error, EDQUOT, "uid %u would exceed the daemon's max_tenants",
				 uid);
	connection_set_tenant(connection, tenant);
	return respond_with_ring(connection, error);
}

static int respond_with_stats(struct connection *connection, struct error *error)
{
	const struct acceptor *acceptor =
		container_of(connection->set, struct acceptor, connections);
	int fd = stats_write_to_memfd(&acceptor->stats,
				      connection->is_operator ? nullptr : connection->tenant,
				      connection->handshake_request.request);
	if (fd < 0)
		return error_set(error, -fd, "the daemon cannot write its statistics: %s",
				 strerror(-fd));
	int err = send_welcome(connection->socket.fd, &(struct handshake_response){}, fd);
	close_fd(&fd);
	return err;
}

/* Sets `error` for a refusal, but not if the client has disconnected. */
static int respond_to_hello(struct connection *connection, size_t size, struct error *error)
{
	if (!handshake_validate_request(&connection->handshake_request, size))
		return error_set(error, EPROTO,
				 "the client does not use the daemon's version %d of the protocol",
				 HANDSHAKE_VERSION);
	if (connection->handshake_request.request == REQUEST_RECORDER_RING)
		return respond_to_recorder(connection, error);
	return connection->handshake_request.request == REQUEST_RING
		       ? respond_with_ring(connection, error)
		       : respond_with_stats(connection, error);
}

static void *run_close(void *fd)
{
	close((int)(intptr_t)fd);
	return nullptr;
}

/* close() can block on an arbitrary file of a client's, and the event loop must not. */
static void close_in_background(int fd)
{
	pthread_t thread;
	if (pthread_create(&thread, nullptr, run_close,
			   (void *)(intptr_t)fd)) // NOLINT(performance-no-int-to-ptr)
		close(fd);
	else
		pthread_detach(thread);
}

static void accept_map_archive(struct connection *connection, int fd)
{
	if (map_archive_is_valid(fd)) {
		connection->map_archive_fd = fd;
		return;
	}
	tenant_log(
		connection->tenant,
		"ignored a producer's source_map_fd, which is not a sealed memfd of at most 256 MiB");
	close_in_background(fd);
}

static void receive_hello(struct connection *connection)
{
	int fd;
	ssize_t size = channel_receive(connection->socket.fd, &connection->handshake_request,
				       sizeof(connection->handshake_request), &fd,
				       MSG_DONTWAIT | MSG_TRUNC);
	if (size == -EAGAIN)
		return;
	if (fd >= 0)
		accept_map_archive(connection, fd);
	struct error error = {};
	int err = size < 0 ? (int)size : respond_to_hello(connection, (size_t)size, &error);
	if (error.code)
		refuse_tenant(connection->tenant, connection->socket.fd, &error);
	connection_advance(connection, err ? CONNECTION_DRAINING : CONNECTION_OPEN);
}

static void on_socket_readable(struct watch *socket)
{
	struct connection *connection = container_of(socket, struct connection, socket);
	if (connection->state == CONNECTION_HANDSHAKE) {
		receive_hello(connection);
		return;
	}
	connection_mark_ready(connection);
	if (!notification_drain(socket->fd))
		connection_advance(connection, CONNECTION_DRAINING);
}

void handshake_accept(struct acceptor *acceptor, struct tenant *tenant, int socket,
		      bool is_operator)
{
	struct error error = {};
	struct admission_request request = { tenant, RESOURCE_SOCKETS, 1, is_operator };
	if (!admit_connection(&request, &error)) {
		struct connection *connection =
			connection_create(&acceptor->connections, tenant,
					  (struct watch){ socket, on_socket_readable });
		if (connection) {
			connection->is_operator = is_operator;
			return;
		}
		error_record(&error, ENOMEM, "the daemon is out of memory");
	}
	refuse_tenant(tenant, socket, &error);
	close(socket);
}
