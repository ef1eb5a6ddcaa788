/* Where profiles are exported to: a URL, with settings after a '#'. docs/export.md lists them. */
#pragma once

#include "base/arena.h"
#include "exporter/backend.h"
#include "exporter/credentials.h"

static constexpr uint64_t DESTINATION_MAX_CONCURRENCY = 256;

/* `name` holds no secret. Other fields may, so they are never logged or stored. */
struct destination {
	const struct backend *backend;
	const char *name;
	const char *spool_name;	 /* distinguishes destinations with the same `url` */
	const char *url, *query; /* `query` has no '?' */
	const char *socket_path; /* of a Unix socket, or nullptr */
	const char *user;	 /* NAME:PASSWORD, or nullptr */
	struct credentials credentials;
	bool is_secure, is_loopback, is_compressed;
	int64_t timeout_nanos;		/* without progress */
	uint64_t max_size, max_samples; /* of a request, before compression */
	uint64_t concurrency;		/* the maximum number of requests in progress */
};

/*
 * `text` is a URL, or "otlp" for the OTEL_EXPORTER_OTLP_ variables. Strings are allocated in
 * `arena`, and the rest is released by destination_free(). The message quotes no secret.
 */
[[nodiscard]] int destination_parse(struct destination *destination, const char *text,
				    struct arena *arena, struct error *error);

/* Also accepts a destination that failed to parse. */
void destination_free(struct destination *destination);

/*
 * Identifies the destination's spool, across releases. Credentials do not count, so changing them
 * keeps the spool. `tenant` is the tenant that the destination belongs to, or nullptr.
 */
uint64_t destination_hash_identity(const struct destination *destination, const char *tenant);
