#include "daemon/listener.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/channel.h"

static constexpr int MAX_ACCEPTS_PER_EVENT = 16;
/* After descriptors or memory ran out. */
static constexpr int64_t ACCEPT_PAUSE = 100 * MILLISECOND;

/* The current listener may be closed. */
#define FOR_EACH_LISTENER(each, set)                                                               \
	for (struct listener *each = LIST_FIRST(&(set)->listeners), *next_listener;                \
	     (each) && (next_listener = LIST_NEXT(each, in_set), true); (each) = next_listener)

static void pause_accepting(struct listener_set *set)
{
	FOR_EACH_LISTENER(listener, set)
	loop_remove(set->loop, &listener->socket);
	set->resume_at = clock_get_nanos(CLOCK_MONOTONIC) + ACCEPT_PAUSE;
}

static int get_peer(int socket, struct ucred *peer)
{
	return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){ sizeof(*peer) });
}

static int accept_by_uid(struct listener_set *set, int socket, struct error *error)
{
	struct ucred peer;
	if (get_peer(socket, &peer))
		return error_set(error, errno, "the daemon cannot read the client's uid: %m");
	struct tenant *tenant = tenant_find_by_uid(set->tenants, peer.uid);
	if (!tenant)
		return error_set(error, EDQUOT,
				 "uid %u would exceed the daemon's max_tenants of %" PRIu64,
				 peer.uid, set->tenants->config->max_tenants);
	handshake_accept(set->acceptor, tenant, socket, !peer.uid || peer.uid == geteuid());
	return 0;
}

static void accept_connections(struct listener *listener, int max_count)
{
	for (int i = 0; i < max_count; i++) {
		int socket = accept4(listener->socket.fd, nullptr, nullptr,
				     SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (socket < 0) {
			if (errno != EAGAIN && errno != ECONNABORTED)
				pause_accepting(listener->set);
			return;
		}
		struct error error = {};
		if (listener->tenant) {
			handshake_accept(listener->set->acceptor, listener->tenant, socket, false);
		} else if (accept_by_uid(listener->set, socket, &error)) {
			handshake_refuse(socket, &error);
			close(socket);
		}
	}
}

static void on_listener_readable(struct watch *socket)
{
	accept_connections(container_of(socket, struct listener, socket), MAX_ACCEPTS_PER_EVENT);
}

void listeners_accept_all(struct listener_set *set)
{
	FOR_EACH_LISTENER(listener, set)
	accept_connections(listener, SOMAXCONN);
}

/* Returns -ENOTSOCK if another kind of file is there, and -EADDRINUSE for a live socket. */
static int remove_stale_socket(const struct sockaddr_un *address)
{
	struct stat status;
	if (lstat(address->sun_path, &status))
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return -ENOTSOCK;

	int socket = channel_connect(address, SOCK_NONBLOCK);
	if (socket == -ECONNREFUSED)
		return unlink(address->sun_path) ? -errno : 0;
	int err = socket >= 0 || socket == -EAGAIN || socket == -EPROTOTYPE ? -EADDRINUSE : socket;
	close_fd(&socket);
	return err;
}

static int bind_and_listen(struct listener *listener)
{
	gid_t group = (gid_t)listener->group;
	struct sockaddr_un address;
	int err = channel_make_address(&address, listener->path);
	if (!err)
		err = remove_stale_socket(&address);
	if (err)
		return err;

	int fd = listener->socket.fd =
		socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;
	mode_t old_mask = umask(~(mode_t)listener->mode & 0777);
	bool is_bound = fd >= 0 && !bind(fd, (struct sockaddr *)&address, sizeof(address)) &&
			!lstat(listener->path, &status);
	umask(old_mask);
	listener->inode = is_bound ? status.st_ino : 0;
	if (!is_bound || (group != NO_GROUP && lchown(listener->path, (uid_t)-1, group)) ||
	    listen(fd, SOMAXCONN))
		return -errno;
	return 0;
}

static const char *describe_listen_error(int err)
{
	switch (err) {
	case -ENAMETOOLONG:
		return "a socket's path can have at most 107 bytes";
	case -ENOTSOCK:
		return "the file exists, and is not a socket";
	case -EADDRINUSE:
		return "another daemon is listening there";
	default:
		return strerror(-err);
	}
}

/* Adds a listener in the role LISTENER_PREPARED at the head of the list. */
static int add_listener(struct listener_set *set, const char *path, uint64_t mode, uint64_t group,
			struct error *error)
{
	struct listener *listener = malloc(sizeof(*listener) + strlen(path) + 1);
	if (!listener)
		return error_set_no_memory(error);
	*listener = (struct listener){ .socket = { -1, on_listener_readable },
				       .set = set,
				       .role = LISTENER_PREPARED,
				       .mode = mode,
				       .group = group };
	memcpy(listener->path, path, strlen(path) + 1);
	LIST_INSERT_HEAD(&set->listeners, listener, in_set);
	int err = bind_and_listen(listener);
	return err ? error_set(error, -err, "cannot listen on %s: %s", path,
			       describe_listen_error(err))
		   : 0;
}

/* The path may belong to a newer daemon by now. */
static bool owns_path(const struct listener *listener)
{
	struct stat status;
	return !lstat(listener->path, &status) && status.st_ino == listener->inode;
}

static void close_listener(struct listener *listener)
{
	if (owns_path(listener))
		unlink(listener->path);
	loop_close(listener->set->loop, &listener->socket);
	LIST_REMOVE(listener, in_set);
	free(listener);
}

static struct listener *find_listener(const struct listener_set *set, const char *path)
{
	FOR_EACH_LISTENER(listener, set)
	{
		if (strcmp(listener->path, path) == 0)
			return listener;
	}
	return nullptr;
}

int listeners_prepare(struct listener_set *set, const struct config *config, struct error *error)
{
	VECTOR_FOR_EACH(tenant, &config->tenants) {
		if (!tenant->socket)
			continue;
		const struct listener *listener = find_listener(set, tenant->socket);
		if (listener && listener->role == LISTENER_MAIN)
			return error_set(error, EADDRINUSE,
					 "the socket %s of the tenant %s is the main socket",
					 tenant->socket, tenant->name);
		if (!listener && add_listener(set, tenant->socket, tenant->socket_mode,
					      tenant->socket_group, error))
			return error_get_code(error);
	}
	return 0;
}

void listeners_cancel(struct listener_set *set)
{
	FOR_EACH_LISTENER(listener, set)
	{
		if (listener->role == LISTENER_PREPARED)
			close_listener(listener);
	}
}

static int set_permissions(struct listener *listener, uint64_t mode, uint64_t group)
{
	if ((mode == listener->mode && group == listener->group) || !owns_path(listener))
		return 0;
	gid_t gid = group == NO_GROUP ? getegid() : (gid_t)group;
	if ((group != listener->group && lchown(listener->path, (uid_t)-1, gid)) ||
	    fchmodat(AT_FDCWD, listener->path, (mode_t)mode, AT_SYMLINK_NOFOLLOW))
		return -errno;
	listener->mode = mode;
	listener->group = group;
	return 0;
}

static struct tenant *find_tenant_by_socket(const struct tenant_table *tenants, const char *path)
{
	FOR_EACH_TENANT(tenant, tenants) {
		if (tenant->config.socket && strcmp(tenant->config.socket, path) == 0)
			return tenant;
	}
	return nullptr;
}

static int commit_listener(struct listener *listener)
{
	const struct listener_set *set = listener->set;
	const struct config *host = set->tenants->config;
	if (listener->role == LISTENER_MAIN)
		return set_permissions(listener, host->socket_mode, host->socket_group);
	const struct tenant_config *tenant = &listener->tenant->config;
	bool needs_watch = listener->role == LISTENER_PREPARED && !set->resume_at;
	listener->role = LISTENER_TENANT;
	int err = needs_watch ? loop_add(set->loop, &listener->socket) : 0;
	return err ? err : set_permissions(listener, tenant->socket_mode, tenant->socket_group);
}

int listeners_commit(struct listener_set *set, struct error *error)
{
	int last_err = 0;
	FOR_EACH_LISTENER(listener, set)
	{
		if (listener->role != LISTENER_MAIN &&
		    !(listener->tenant = find_tenant_by_socket(set->tenants, listener->path))) {
			close_listener(listener);
			continue;
		}
		int err = commit_listener(listener);
		if (err)
			last_err = error_set(error, -err, "cannot set up the socket %s: %s",
					     listener->path, strerror(-err));
	}
	return last_err;
}

int listeners_open(struct listener_set *set, const char *main_path, struct error *error)
{
	const struct config *config = set->tenants->config;
	if (add_listener(set, main_path, config->socket_mode, config->socket_group, error))
		return error_get_code(error);
	struct listener *listener = LIST_FIRST(&set->listeners);
	listener->role = LISTENER_MAIN;
	int err = loop_add(set->loop, &listener->socket);
	if (err)
		return error_set(error, -err, "cannot listen on %s: %s", main_path, strerror(-err));
	err = listeners_prepare(set, config, error);
	return err ? err : listeners_commit(set, error);
}

bool listeners_would_accept(struct listener_set *set, const struct connection *connection)
{
	/* An accepted socket has its listener's address. One from socketpair() has none. */
	struct sockaddr_un address = {};
	int socket = connection->socket.fd;
	if (getsockname(socket, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) ||
	    !*address.sun_path)
		return true;
	const struct listener *listener = find_listener(set, address.sun_path);
	if (!listener || listener->role != LISTENER_MAIN)
		return listener && listener->tenant == connection->tenant;
	struct ucred peer;
	return !get_peer(socket, &peer) &&
	       tenant_find_by_uid(set->tenants, peer.uid) == connection->tenant;
}

void listeners_close(struct listener_set *set)
{
	FOR_EACH_LISTENER(listener, set)
	close_listener(listener);
}

int64_t listeners_run_timers(struct listener_set *set, int64_t now)
{
	if (!set->resume_at || now < set->resume_at)
		return set->resume_at;
	FOR_EACH_LISTENER(listener, set)
	{
		if (listener->role != LISTENER_PREPARED)
			loop_add(set->loop, &listener->socket);
	}
	return set->resume_at = 0;
}
