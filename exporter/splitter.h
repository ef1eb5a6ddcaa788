/* Decodes a spooled profile, and encodes ranges of its samples as self-contained chunks. */
#pragma once

#include "encoders/formats.h"
#include "exporter/adaptation.h"

struct chunk_spec {
	uint32_t first_sample, sample_count;
	int64_t time_offset_nanos; /* added to the profile's times */
	size_t max_size;	   /* before compression */
};

/* A decoded profile. It is valid until its splitter loads another. */
struct decoded_profile {
	const struct stackpipe_profile *profile;
	int64_t start_nanos, end_nanos;
	struct adaptation adaptation; /* starts as no change; applies to each chunk */
};

/* Keeps its memory from one profile to the next. */
struct splitter;

/* `encoding` is that of both the spool and the chunks. Returns nullptr if memory ran out. */
struct splitter *splitter_new(const struct encoding *encoding);
void splitter_free(struct splitter *splitter);

[[nodiscard]] int splitter_load(struct splitter *splitter, const char *path,
				struct decoded_profile **decoded, struct error *error);

/*
 * Replaces the content of `out` with a chunk of the loaded profile. Equal specs give equal bytes.
 * Returns -EFBIG if the chunk exceeds `spec->max_size`.
 */
[[nodiscard]] int splitter_encode_chunk(struct splitter *splitter, const struct chunk_spec *spec,
					struct buffer *out, struct error *error);
