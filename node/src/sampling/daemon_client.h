/* A client of the daemon whose waits are all bounded. It logs only the process's first error. */
#pragma once

#include <stackpipe/producer.h>

#include "labels.h"

struct ClientConfig {
	std::string socket;
	std::string service; /* if empty, the variables name it */
	/* As NAME=value. Only the main thread can read the real environment safely. */
	std::string service_variable, attributes_variable;

	bool operator==(const ClientConfig &) const = default;
};

class DaemonClient
{
public:
	/* `common_labels` apply to every sample. */
	DaemonClient(ClientConfig config, Labels common_labels, int source_map_fd = 0);
	~DaemonClient();

	/* Opens the producer unless it is open. Waits up to a second for a running daemon. */
	void connect();

	/* Returns whether the daemon has `profile`. If not, it may be held for a later call. */
	bool deliver(const auto &profile)
	{
		connect();
		stackpipe_writer *writer = stackpipe_begin(producer);
		return commit(writer, profile.write(writer));
	}

	/* Tries again to deliver the held profiles. Returns whether none is held any more. */
	bool flush(int timeout_ms);

	const ClientConfig config;

private:
	bool commit(stackpipe_writer *writer, stackpipe_info info);
	void report_error(int err);

	Labels common_labels;
	int source_map_fd;
	stackpipe_producer *producer = nullptr;
	bool has_held_profiles = false;
};
