#include "shm/handshake.h"

#include <poll.h>
#include <string.h>

#include "shm/channel.h"

int handshake_start(const char *path, const struct handshake_request *handshake_request,
		    int archive_fd, struct error *error)
{
	struct sockaddr_un address;
	int err = channel_make_address(&address, path);
	int socket = err ? err : channel_connect(&address, SOCK_NONBLOCK);
	if (socket == -EACCES)
		return error_set(error, EACCES,
				 "this user may not open %s; see its socket_group and socket_mode",
				 path);
	if (socket < 0)
		return error_set(error, -socket, "no daemon at %s: %s", path, strerror(-socket));

	struct handshake_request message = *handshake_request;
	message.magic = HANDSHAKE_MAGIC;
	message.version = HANDSHAKE_VERSION;
	/* If the daemon has already closed the connection, its response gives the reason. */
	channel_send(socket, &message, sizeof(message), archive_fd, MSG_DONTWAIT);
	return socket;
}

bool handshake_validate_request(struct handshake_request *handshake_request, size_t size)
{
	handshake_request->service[NAME_SIZE - 1] =
		handshake_request->service_version[NAME_SIZE - 1] = '\0';
	return size == sizeof(*handshake_request) && handshake_request->magic == HANDSHAKE_MAGIC &&
	       handshake_request->version == HANDSHAKE_VERSION &&
	       handshake_request->request <= REQUEST_STATS_SUMMARY;
}

int handshake_finish(int socket, int timeout_ms, struct error *error)
{
	if (timeout_ms)
		poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, timeout_ms);

	int fd;
	struct handshake_response handshake_response;
	ssize_t size = channel_receive(socket, &handshake_response, sizeof(handshake_response), &fd,
				       MSG_DONTWAIT);
	if (size == -EAGAIN)
		return -EAGAIN;
	if (size < 0)
		return error_set(error, EPIPE, "the daemon closed the connection");

	bool is_valid =
		size == sizeof(handshake_response) && handshake_response.magic == HANDSHAKE_MAGIC;
	if (is_valid && !handshake_response.refusal.code && fd >= 0)
		return fd;
	close_fd(&fd);
	if (!is_valid)
		return error_set(error, EPROTO,
				 "the process that listens on the socket is not stackpipe");
	if (!handshake_response.refusal.code)
		return error_set(error, EMFILE, "this process has no descriptor left for the ring");
	return error_set(error, ECONNREFUSED, "the daemon refused the connection: %.*s",
			 ERROR_MESSAGE_SIZE - 40, handshake_response.refusal.message);
}
