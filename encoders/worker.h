/* An encoder process: reads normalized profiles from its ring, and writes a file for each output.
 */
#pragma once

#include "base/vector.h"
#include "encoders/formats.h"
#include "shm/jobs.h"

/* How an encoder writes its files. */
struct encoder_sink;

/* Durably, in the target's directory, under the path in the output spec. */
extern const struct encoder_sink encoder_store_sink;

/* To a descriptor that arrives on the control socket, in a message that holds the serial. */
extern const struct encoder_sink encoder_named_file_sink;

/* One of the outputs that an encoder serves. */
struct encoder_target {
	uint32_t output;
	int directory;
	bool is_spool; /* the directory is flat and private, and takes no empty profile */
};

typedef VECTOR(struct encoder_target) encoder_target_vector;

struct encoder_setup {
	int control, ring, notify_fd;
	const struct encoder_sink *sink;
	const encoder_target_vector *targets;
	struct encoding encoding;
	const char *plugin; /* its encoder replaces that of `encoding`; may be nullptr */
	const char *extension;
};

/* Returns 0 when the supervisor closes the control socket, or a negative errno. */
int encoder_main(const struct encoder_setup *setup);
