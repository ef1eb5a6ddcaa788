/* The built-in output formats, and running any encoder. */
#pragma once

#include <stackpipe/encoder.h>

#include "base/text.h"

/*
 * To add a format, define encode_NAME() in a new file and add a line here: the name, the default
 * extension, then the remaining fields of `struct format`.
 */
/* clang-format off */
#define OUTPUT_FORMATS(each) \
	each(pprof,  ".pb.gz",  ".pb",     ".pprof", false) \
	each(otlp,   ".otlp",   ".otlp",   nullptr,     false) \
	each(json,   ".json",   ".json",   nullptr,     true) \
	each(folded, ".folded", ".folded", nullptr,     true) \
	each(html,   ".html",   ".html",   nullptr,     true)
/* clang-format on */

#define DECLARE_ENCODER(name, ...)                                                                 \
	int encode_##name(const struct stackpipe_profile *profile, struct stackpipe_output *output);
OUTPUT_FORMATS(DECLARE_ENCODER)

struct format {
	struct stackpipe_encoder encoder;
	const char *plain_extension;   /* with ".gz" after it, the file is gzipped */
	const char *gzipped_extension; /* another that means gzipped, or nullptr */
	bool is_text;
};

/* Ends with an entry whose encoder has no name. */
extern const struct format formats[];

const struct format *format_find_by_name(text_t name);

/* Returns the format that the extension of `path` selects, or nullptr. Always sets `*gzip`. */
const struct format *format_find_by_path(const char *path, bool *gzip);

struct encoding {
	const struct stackpipe_encoder *encoder;
	uint32_t dialect, columns;
	bool gzip;
};

/*
 * Replaces the content of `file`. `scratch` holds the bytes before compression. Returns 0, -EFBIG
 * if those exceed `limit`, or what the encoder returned.
 */
int encode_profile_as(const struct encoding *encoding, const struct stackpipe_profile *profile,
		      size_t limit, struct buffer *file, struct buffer *scratch);
