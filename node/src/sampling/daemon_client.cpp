#include "daemon_client.h"

#include <cerrno>
#include <cstring>
#include <unistd.h>

#include "warning.h"

static constexpr int CONNECT_TIMEOUT_MS = 1000;
static constexpr int RECONNECT_TIMEOUT_MS = 100;

DaemonClient::DaemonClient(ClientConfig own_config, Labels labels, int fd)
    : config(std::move(own_config)), common_labels(std::move(labels)), source_map_fd(fd)
{
}

DaemonClient::~DaemonClient()
{
	stackpipe_producer_close(producer);
}

/* Warns if `err`, a negative errno or 0, or the producer itself has an error to report. */
void DaemonClient::report_error(int err)
{
	char detail[400];
	stackpipe_producer_error(producer, detail, sizeof(detail));
	const char *cause = detail;
	if (err == -ENOSPC)
		cause = "the ring is full";
	else if (err == -EMSGSIZE)
		cause = "a profile exceeds the daemon's max_profile_size";
	else if (err == -ENAMETOOLONG)
		cause = "the socket path exceeds 107 bytes, or the service name or version 127";
	else if (err < 0 && !*detail)
		cause = strerror(-err);
	if (*cause)
		warn_once(Warning::NOT_DELIVERED, "profiles are not being stored: %s; still trying",
			  cause);
}

void DaemonClient::connect()
{
	if (producer)
		return;
	const char *variables[] = { config.service_variable.c_str(),
				    config.attributes_variable.c_str(), nullptr };
	stackpipe_producer_options options = {
		.size = sizeof(options),
		.socket = config.socket.c_str(),
		.service = config.service.empty() ? nullptr : config.service.c_str(),
		.wait_ms = CONNECT_TIMEOUT_MS,
		.environment = variables,
		.source_map_fd = source_map_fd,
	};
	report_error(stackpipe_producer_open(&options, &producer));
}

bool DaemonClient::flush(int timeout_ms)
{
	if (has_held_profiles && !access(config.socket.c_str(), F_OK))
		has_held_profiles = stackpipe_flush(producer, timeout_ms) == -ENOTCONN;
	return !has_held_profiles;
}

bool DaemonClient::commit(stackpipe_writer *writer, stackpipe_info info)
{
	info.labels = write_labels(writer, common_labels);
	int result = stackpipe_commit(writer, &info);
	if (result >= 0)
		has_held_profiles = result == STACKPIPE_HELD;
	/* A handshake takes two steps, and the next profile may be a minute away, or never come. */
	if (result == STACKPIPE_HELD && flush(RECONNECT_TIMEOUT_MS))
		result = 0;
	report_error(std::min(result, 0));
	return !result;
}
