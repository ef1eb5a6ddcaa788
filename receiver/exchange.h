/* One HTTP request and its response. Each connection has a thread, on which these callbacks run. */
#pragma once

#include "receiver/clients.h"
#include "receiver/http_library.h"
#include "receiver/submission.h"

/* The callbacks' first argument. */
struct http_server {
	int control;
	struct client_set clients;
	struct submitter submitter;
	atomic_bool is_draining;
};

enum MHD_Result exchange_on_request(void *server, struct MHD_Connection *connection,
				    const char *path, const char *method, const char *version,
				    const char *data, size_t *data_size, void **state);

void exchange_on_completion(void *server, struct MHD_Connection *connection, void **state,
			    enum MHD_RequestTerminationCode code);
