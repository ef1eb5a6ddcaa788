/*
 * The receiver process: a producer whose profiles arrive over HTTP. Each module uses only those
 * that are listed after it.
 *
 *   worker                  starts the HTTP server, and runs the timers and the daemon's commands
 *   exchange                one HTTP request: its route, its body and its response
 *   clients                 the number and the timeouts of the connections
 *   submission              commits a request's profiles, and waits until they are durable
 *   accounts                tokens, and each tenant's rate and concurrency
 *   lease                   the rings
 *   otlp_export, pyroscope  split a request into uploads
 *   request, upload         decompression; reading one profile with the file readers
 */
#pragma once

#include "receiver/protocol.h"

/* What cannot change while the process runs. */
struct receiver_setup {
	int socket; /* listening */
	uint64_t max_http_connections;
	const char *tls_certificate, *tls_key; /* PEM, or nullptr */
};

/* Returns how much of the process's memory limit the threads' stacks can take. */
uint64_t receiver_get_stack_memory(const struct receiver_setup *setup);

/* The entry point of the process. Its argument is a struct receiver_setup. */
int receiver_main(int control, void *setup);

/* The entry point of a process that only tries `setup`, without its socket, and sends a struct
 * error. */
int receiver_try_setup(int control, void *setup);
