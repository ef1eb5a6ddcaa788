/* gzip compression and decompression, with ISA-L. */
#pragma once

#include "base/text.h"

static inline bool is_gzip(text_t bytes)
{
	return text_starts_with(bytes, TEXT("\x1f\x8b"));
}

/* Appends `bytes`, which are under 2 GiB, as one gzip member. Returns 0 or -ENOMEM. */
[[nodiscard]] int gzip_compress(struct buffer *out, text_t bytes);

/* Decompresses a stream of gzip members incrementally. */
struct gunzip;

struct gunzip *gunzip_new(void);
void gunzip_free(struct gunzip *gunzip);

/* Consumes a prefix of `input`. Returns the number of bytes written to `out`, or -EBADMSG. */
ssize_t gunzip_read(struct gunzip *gunzip, text_t *input, char *out, size_t size);

/* Whether the input so far ends with a whole member. */
bool gunzip_is_complete(const struct gunzip *gunzip);
