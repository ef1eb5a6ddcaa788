#include "shm/channel.h"

#include <errno.h>
#include <string.h>

static constexpr int MAX_NOTIFICATIONS_PER_DRAIN = 64;

union descriptor_message {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int channel_create_pair(int sockets[2])
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) ? -errno : 0;
}

int channel_make_address(struct sockaddr_un *address, const char *path)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	size_t size = strlen(path) + 1;
	if (size > sizeof(address->sun_path))
		return -ENAMETOOLONG;
	memcpy(address->sun_path, path, size);
	return 0;
}

int channel_connect(const struct sockaddr_un *address, int flags)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
	if (fd >= 0 && connect(fd, (const struct sockaddr *)address, sizeof(*address)))
		close_fd(&fd);
	return fd < 0 ? -errno : fd;
}

int channel_send(int socket, const void *message, size_t size, int fd, int flags)
{
	struct iovec bytes = { (void *)message, size };
	struct msghdr header = { .msg_iov = &bytes, .msg_iovlen = 1 };
	union descriptor_message control = { .space = {} };
	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		header.msg_control = &control;
		header.msg_controllen = sizeof(control);
	}
	while (sendmsg(socket, &header, flags | MSG_NOSIGNAL) < 0) {
		if (errno != EINTR)
			return -errno;
	}
	return 0;
}

ssize_t channel_receive(int socket, void *message, size_t size, int *fd, int flags)
{
	struct iovec bytes = { message, size };
	struct msghdr header = { .msg_iov = &bytes, .msg_iovlen = 1 };
	union descriptor_message control = { .space = {} };
	if (fd) {
		*fd = -1;
		header.msg_control = &control;
		header.msg_controllen = CMSG_LEN(sizeof(*fd));
	}

	/* A peer that left messages unread causes one ECONNRESET. What it sent is still queued. */
	ssize_t received;
	do
		received = recvmsg(socket, &header, flags | MSG_CMSG_CLOEXEC);
	while (received < 0 && (errno == EINTR || errno == ECONNRESET));
	if (received < 0)
		return -errno;

	if (fd && header.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return received ? received : -EPIPE;
}

bool notification_send(int socket)
{
	/*
	 * Other errors mean a full queue or no memory, so the peer already has notifications
	 * pending.
	 */
	int err = channel_send(socket, "", 1, -1, MSG_DONTWAIT);
	return err != -EPIPE && err != -ECONNRESET;
}

bool notification_drain(int socket)
{
	for (int i = 0; i < MAX_NOTIFICATIONS_PER_DRAIN; i++) {
		char notification;
		ssize_t result = channel_receive(socket, &notification, 1, nullptr, MSG_DONTWAIT);
		if (result < 0)
			return result == -EAGAIN;
	}
	return true;
}

bool notification_wait(int socket)
{
	char notification;
	return channel_receive(socket, &notification, 1, nullptr, 0) > 0;
}
