/* Runs a reader, the normalizer and an encoder in one process, on a profile in memory. */
#pragma once

#include <stackpipe/normalizer.h>

#include "compaction/fingerprint.h"
#include "encoders/formats.h"
#include "producer/readers/reader.h"

typedef int encode_fn(const struct stackpipe_profile *profile, struct stackpipe_output *output);

/* Starts zeroed, and reuses its memory. */
struct transcoder {
	/* The results of the last transcoder_decode(). */
	const struct stackpipe_profile *profile;
	fingerprint_t fingerprint;

	struct reader reader;
	struct stackpipe_writer *writer;
	struct stackpipe_normalizer *normalizer;
	struct buffer encoded, scratch;
};

/* `time_nanos` is the collection time, for `bytes` that state none. */
[[nodiscard]] int transcoder_decode(struct transcoder *transcoder, text_t bytes, int64_t time_nanos,
				    struct error *error);

/* Encodes the decoded profile, uncompressed. `*bytes` is valid until the next call. */
[[nodiscard]] int transcoder_encode(struct transcoder *transcoder, encode_fn *encode, text_t *bytes,
				    struct error *error);

void transcoder_free(struct transcoder *transcoder);
