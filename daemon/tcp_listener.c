#include "daemon/tcp_listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/values.h"

static int resolve_address(const char *address, struct addrinfo **result, struct error *error)
{
	const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
	char host[NI_MAXHOST] = "127.0.0.1";
	int bracket_size = *address == '[';
	if (colon && colon > address + bracket_size)
		snprintf(host, sizeof(host), "%.*s", (int)(colon - address) - 2 * bracket_size,
			 address + bracket_size);
	uint64_t port_number;
	if (!parse_count(port, &port_number) || port_number > UINT16_MAX)
		return error_set(error, EINVAL, "expected [HOST:]PORT");
	int code =
		getaddrinfo(host, port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, result);
	return code ? error_set(error, EADDRNOTAVAIL, "%s", gai_strerror(code)) : 0;
}

int tcp_listen(const char *address, struct error *error)
{
	struct addrinfo *resolved;
	int err = resolve_address(address, &resolved, error);
	if (err)
		return err;
	int fd = socket(resolved->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, resolved->ai_addr, resolved->ai_addrlen) || listen(fd, SOMAXCONN)) {
		err = error_set(error, errno, "%s", strerror(errno));
		close_fd(&fd);
	}
	freeaddrinfo(resolved);
	return err ? err : fd;
}

static bool is_loopback_address(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6)
		return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
	in_addr_t host = ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
	return host >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int tcp_check_loopback(const char *address, bool *is_loopback, struct error *error)
{
	struct addrinfo *resolved;
	int err = resolve_address(address, &resolved, error);
	if (err)
		return err;
	*is_loopback = true;
	for (const struct addrinfo *entry = resolved; entry; entry = entry->ai_next)
		*is_loopback &= is_loopback_address(entry->ai_addr);
	freeaddrinfo(resolved);
	return 0;
}

void tcp_log_url(int socket, const char *label, const char *scheme, const char *path)
{
	struct sockaddr_storage address = {};
	socklen_t size = sizeof(address);
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	getsockname(socket, (struct sockaddr *)&address, &size);
	getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	log_line(strchr(host, ':') ? "%s at %s://[%s]:%s%s" : "%s at %s://%s:%s%s", label, scheme,
		 host, port, path);
}
