/* The normalizer process: receives job requests, reads producers' rings and writes the encoders'
 * rings. */
#pragma once

#include <stackpipe/normalizer.h>

#include "normalizer/selection/selection.h"
#include "shm/jobs.h"

/* Changes the options for a profile of `tenant`. */
typedef void adjust_options_fn(const void *owner, const char *tenant,
			       struct stackpipe_options *options);

/* The normalizer's end of one encoder's ring. */
struct encoder_link {
	int ring, notify_fd;
	bool skip_when_full; /* instead of waiting for the encoder */
};

struct normalizer_setup {
	int control;
	const struct encoder_link *encoders;
	uint32_t encoder_count;
	const uint32_t *encoder_of_output; /* an index into `encoders` for each output */
	struct stackpipe_options options;
	adjust_options_fn *adjust; /* may be nullptr */
	const void *owner;
	const char *sample_type;	/* becomes the default one; may be nullptr */
	struct selection selections[2]; /* by `is_new_side` */
};

/* Returns 0 when the supervisor closes the control socket, or a negative errno. */
int normalizer_main(const struct normalizer_setup *setup);
