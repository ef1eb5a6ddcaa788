/* The messages between the daemon and its receiver process, on their control socket. */
#pragma once

#include "shm/jobs.h"

constexpr size_t MAX_TOKEN_LENGTH = 1024;

/* docs/configuration.md defines each. */
struct receiver_limits {
	uint64_t max_http_connections, max_request_size, max_decompressed_size;
	int64_t max_request_wait, request_timeout;
};

struct receiver_credential {
	char tenant[TENANT_NAME_SIZE];
	uint64_t max_ingest_rate;
	char token[MAX_TOKEN_LENGTH + 1]; /* padded with zeros */
};

struct receiver_settings {
	struct receiver_limits limits;
	bool requires_token; /* otherwise every request has the first credential */
	uint32_t credential_count;
	struct receiver_credential credentials[];
};

/* From the daemon. The first is always RECEIVER_CONFIGURE. */
enum receiver_command : uint32_t {
	RECEIVER_CONFIGURE, /* with a memfd that holds a struct receiver_settings */
	RECEIVER_DRAIN,	    /* stop accepting, complete the current requests, and exit */
};

/* Why a request failed. */
enum request_failure : uint32_t {
	FAILURE_INVALID,
	FAILURE_UNAUTHORIZED,
	FAILURE_TOO_LARGE,
	FAILURE_THROTTLED,
	FAILURE_TIMEOUT,
	FAILURE_UNAVAILABLE,
	FAILURE_COUNT,
};

/* From the receiver. */
struct receiver_event {
	enum receiver_event_type : uint32_t {
		RECEIVER_CONNECT, /* with a socket, which becomes a connection of `tenant` */
		RECEIVER_ACCEPTED,
		RECEIVER_REFUSED,
	} type;
	char tenant[TENANT_NAME_SIZE]; /* empty if the request was not authenticated */
	enum request_failure failure;
	char message[ERROR_MESSAGE_SIZE];
};
