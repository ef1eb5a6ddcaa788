/* Concurrent POST requests through libcurl, which only an exporter process loads. */
#pragma once

#include "exporter/destination.h"

struct http_client;

/* A zeroed transfer is ready to start, as is one that has completed. */
struct http_transfer {
	struct http_response response;
	struct buffer credential_headers; /* the header list that was sent, for redaction */
};

/* `destination` must outlive the client, which reads its credentials for each request. */
[[nodiscard]] int http_client_new(struct http_client **client,
				  const struct destination *destination, struct error *error);

/* Aborts the transfers in progress. Accepts nullptr. */
void http_client_free(struct http_client *client);

/*
 * Starts one of at most `destination->concurrency` transfers. `transfer` and the request's body
 * must stay valid until it completes.
 */
[[nodiscard]] int http_client_start(struct http_client *client, struct http_transfer *transfer,
				    const struct http_request *request, struct error *error);

/*
 * Advances the transfers until one has activity, `fd` is readable or the monotonic `deadline`
 * passes. A `deadline` of 0 is none.
 */
[[nodiscard]] int http_client_poll(struct http_client *client, int fd, int64_t deadline,
				   struct error *error);

/* Returns a transfer that has completed or timed out, with its response set, or nullptr. */
struct http_transfer *http_client_take_completed(struct http_client *client);

void http_transfer_free(struct http_transfer *transfer);
