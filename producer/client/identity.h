/* A live producer's handshake request, and the resource attributes of its profiles. */
#pragma once

#include <stackpipe/producer.h>

#include "base/text.h"
#include "shm/handshake.h"

struct identity {
	struct handshake_request handshake_request;
	struct buffer attributes; /* C strings: a key, its value, the next key... */
	int source_map_fd;	  /* sent with the handshake request, or -1 */
	bool relay;
	uint8_t process_id[STACKPIPE_ID_SIZE];
};

/* Returns 0, -ENAMETOOLONG or -ENOMEM. */
int identity_init(struct identity *identity, const struct stackpipe_producer_options *options);

/* Assigns a new process id. Call it in a forked child. */
void identity_regenerate_id(struct identity *identity);

void identity_write(const struct identity *identity, struct stackpipe_writer *writer);
void identity_free(struct identity *identity);

/*
 * Parses `variable`, an OTEL_RESOURCE_ATTRIBUTES value or nullptr, into the empty buffer `out`, in
 * the format of `identity.attributes`. Returns false and leaves `out` empty if it is malformed.
 */
bool parse_resource_attributes(struct buffer *out, const char *variable);

/* Adds a resource attribute with a text value. */
void add_text_attribute(struct stackpipe_writer *writer, const char *key, const char *value);

/* An environment variable, or nullptr if it is empty. */
const char *get_environment_variable(const struct stackpipe_producer_options *options,
				     const char *name);

/* From a /proc/PID/stat, rounded up to the kernel's tick. Returns 0 if it cannot be read. */
int64_t get_process_start_nanos(const char *stat_path);
