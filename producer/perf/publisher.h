/*
 * The recorder's connections to the daemon. The daemon files a profile by its connection's uid and
 * service, so there is one for each pair, which is closed once its profiles are stored.
 */
#pragma once

#include <stackpipe/producer.h>

#include "base/vector.h"
#include "shm/handshake.h"

struct publisher_connection {
	struct stackpipe_producer *producer;
	uint32_t uid;
	char service[NAME_SIZE], version[NAME_SIZE];
	uint64_t profile_count, size; /* not yet stored */
};

struct publisher {
	const char *socket;
	VECTOR(struct publisher_connection) connections;
	size_t pending_size;
	uint64_t dropped_count;
	bool has_logged_error; /* the caller clears it to allow one more message */
};

/* Returns the connection for a profile, or nullptr if the profile is dropped. */
struct publisher_connection *publisher_connect(struct publisher *publisher, uint32_t uid,
					       const char *service, const char *version);
void publisher_commit(struct publisher *publisher, struct publisher_connection *connection,
		      struct stackpipe_writer *writer, const struct stackpipe_info *info);

/* Reconnects, and closes the connections that are done. */
void publisher_poll(struct publisher *publisher, int timeout_ms);

/* Counts what is not stored as dropped. */
void publisher_close(struct publisher *publisher);
