/* The listening sockets of --metrics and --listen. An address is [HOST:]PORT. */
#pragma once

#include "base/error.h"

/* Returns the socket, or a negative errno. The default host is 127.0.0.1. */
int tcp_listen(const char *address, struct error *error);

/* Sets whether only this host can connect to `address`. */
[[nodiscard]] int tcp_check_loopback(const char *address, bool *is_loopback, struct error *error);

/* Logs "LABEL at SCHEME://HOST:PORT", followed by `path`. */
void tcp_log_url(int socket, const char *label, const char *scheme, const char *path);
