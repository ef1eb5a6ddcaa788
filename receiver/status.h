/* How the errno of a failed request appears to the client, and in the daemon's statistics. */
#pragma once

#include "base/buffer.h"
#include "receiver/protocol.h"

struct http_status {
	int error_code; /* a positive errno */
	unsigned http_code;
	enum request_failure failure;
	uint8_t rpc_code; /* google.rpc.Code */
	const char *rpc_name;
};

const struct http_status *status_from_error(const struct error *error);

/* Whether the same request may succeed later. */
static inline bool status_is_retryable(const struct http_status *status)
{
	return status->failure == FAILURE_THROTTLED || status->failure == FAILURE_UNAVAILABLE;
}

/* The body of an error response: a google.rpc.Status for OTLP, and JSON for Pyroscope's routes. */
void status_write_protobuf(struct buffer *out, const struct error *error);
void status_write_json(struct buffer *out, const struct error *error);
