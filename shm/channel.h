/* Messages over SEQPACKET sockets, each with at most one descriptor. Nothing raises SIGPIPE. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/util.h"

int channel_create_pair(int sockets[2]);

/* Returns 0, or -ENAMETOOLONG. */
int channel_make_address(struct sockaddr_un *address, const char *path);

/* Returns a socket, or a negative errno. `flags` may be SOCK_NONBLOCK. */
int channel_connect(const struct sockaddr_un *address, int flags);

/* Attaches `fd` to the message unless it is negative. `flags` may be MSG_DONTWAIT. */
int channel_send(int socket, const void *message, size_t size, int fd, int flags);

/*
 * Returns the message's size, -EPIPE if the peer has disconnected, or another negative errno. Sets
 * `*fd` to the attached descriptor, or -1. If `fd` is nullptr, the kernel drops any descriptor.
 */
ssize_t channel_receive(int socket, void *message, size_t size, int *fd, int flags);

/* Wakes the peer without blocking. Returns false if it has disconnected. */
bool notification_send(int socket);

/*
 * Consumes a bounded number of pending notifications. Returns false if the peer has disconnected.
 */
bool notification_drain(int socket);

/* Blocks until a notification arrives. Returns false if the peer has disconnected. */
bool notification_wait(int socket);
