/* Streaming decompression of gzip, zstd and lz4. The last two load their libraries on first use. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

static constexpr size_t COMPRESSION_MAGIC_SIZE = 4;

struct decompressor;

struct compression_format {
	const char *name;
	bool (*has_magic)(text_t prefix);
	int (*create)(struct decompressor *decompressor, struct error *error);
	void (*destroy)(void *context);
	ssize_t (*read)(struct decompressor *decompressor, text_t *input, char *output,
			size_t capacity);
};

struct decompressor {
	const struct compression_format *format;
	void *context;
	bool is_complete;  /* the input so far ends with a whole frame */
	const char *cause; /* of the last failed read */
};

/* Returns the format whose magic number starts `prefix`, or nullptr. */
const struct compression_format *compression_detect_format(text_t prefix);

/* Returns 0, -ENOMEM, or -ELIBACC if the format's library is not installed. */
[[nodiscard]] int decompressor_open(struct decompressor *decompressor,
				    const struct compression_format *format, struct error *error);

/* Accepts a zeroed decompressor, and leaves it zeroed. */
void decompressor_close(struct decompressor *decompressor);

/*
 * Replaces `output` with all of `input`, which is decompressed if it has a format's magic number.
 * Returns -EFBIG, and records no error, if that exceeds `max_size`.
 */
[[nodiscard]] int decompress_all(struct buffer *output, text_t input, size_t max_size,
				 struct error *error);

/*
 * Consumes a prefix of `input`, which may hold several frames. Returns the number of bytes written
 * to `output`, which is 0 if it needs more input, or -EBADMSG.
 */
[[nodiscard]] static inline ssize_t decompressor_read(struct decompressor *decompressor,
						      text_t *input, char *output, size_t capacity)
{
	return decompressor->format->read(decompressor, input, output, capacity);
}
