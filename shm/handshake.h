/*
 * The first exchange on the daemon's socket. The client sends a request, and a producer may
 * attach its shm/map_archive.h. The daemon sends a response and, unless it refuses the connection,
 * a memfd: a producer's ring, or the text of the statistics. Every later message, in either
 * direction, is a one-byte notification.
 *
 * `magic`, `version` and the whole response keep their layout in every version.
 */
#pragma once

#include "base/error.h"

#define HANDSHAKE_MAGIC UINT32_C(0x70697073) /* "spip" */
#define HANDSHAKE_VERSION 1		     /* of this, shm/ring.h, shm/parts.h and shm/raw.h */
static constexpr int NAME_SIZE = 128;

enum request : uint32_t {
	REQUEST_RING,
	REQUEST_STATS_TEXT,
	REQUEST_STATS_JSON,
	REQUEST_STATS_PROMETHEUS,
	REQUEST_RECORDER_RING, /* for profiles of processes of the user `uid` */
	REQUEST_STATS_SUMMARY,
};

struct handshake_request {
	uint32_t magic, version;
	enum request request;
	uint32_t uid;
	int64_t started_nanos; /* when the process that is profiled started; 0 is unknown */
	char service[NAME_SIZE];
	char service_version[NAME_SIZE];
};

struct handshake_response {
	uint32_t magic, version;
	struct error refusal;
};

static_assert(sizeof(struct handshake_request) == 280, "handshake layout");
static_assert(sizeof(struct handshake_response) == 412, "handshake layout");

/* Connects to `path` and sends the request without blocking. `archive_fd` may be -1. Returns the
 * socket, or an error. */
int handshake_start(const char *path, const struct handshake_request *handshake_request,
		    int archive_fd, struct error *error);

/* Validates a received request of `size` bytes, and NUL-terminates its names. */
bool handshake_validate_request(struct handshake_request *handshake_request, size_t size);

/*
 * Waits at most `timeout_ms` for the response. Returns its memfd, a negative errno that is recorded
 * in `error`, or -EAGAIN, which is not recorded, on a timeout.
 */
int handshake_finish(int socket, int timeout_ms, struct error *error);
