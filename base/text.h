/* String slices, which are not NUL-terminated, and text encodings. */
#pragma once

#include <stackpipe/normalizer.h>

#include "base/buffer.h"

typedef struct stackpipe_text text_t;

#define TEXT(literal) ((text_t){ literal, sizeof(literal) - 1 })
/* The arguments for "%.*s", truncated to a length that suits a message. */
#define TEXT_ARGS(text) (int)MIN((text).size, 120), (text).data

static inline text_t text_from_string(const char *string)
{
	return (text_t){ string, strlen(string) };
}

static inline text_t buffer_get_text(const struct buffer *buffer)
{
	return (text_t){ buffer->data ? buffer->data : "", buffer->size };
}

static inline bool buffer_append_text(struct buffer *buffer, text_t text)
{
	return buffer_append(buffer, text.data, text.size);
}

static inline text_t text_skip(text_t text, size_t offset)
{
	return (text_t){ text.data + offset, text.size - offset };
}

static inline bool text_starts_with(text_t text, text_t prefix)
{
	return text.size >= prefix.size &&
	       (!prefix.size || memcmp(text.data, prefix.data, prefix.size) == 0);
}

static inline bool text_equal(text_t a, text_t b)
{
	return a.size == b.size && text_starts_with(a, b);
}

static inline text_t text_strip_bom(text_t text)
{
	text_t mark = TEXT("\xef\xbb\xbf");
	return text_skip(text, text_starts_with(text, mark) ? mark.size : 0);
}

static inline bool text_ends_with(text_t text, text_t suffix)
{
	return text.size >= suffix.size &&
	       text_equal(text_skip(text, text.size - suffix.size), suffix);
}

#define TEXT_IS(text, literal) text_equal(text, TEXT(literal))

static inline bool text_contains(text_t text, text_t part)
{
	return text.size && memmem(text.data, text.size, part.data, part.size);
}

/* Returns what precedes the first `separator`, or all, and leaves what follows it in `rest`. */
text_t text_cut(text_t *rest, char separator);

text_t text_trim(text_t text);

/* The number of leading bytes that are valid UTF-8. */
size_t utf8_get_valid_size(text_t text);

/* Appends `text` with U+FFFD in place of each invalid sequence. */
void utf8_repair(struct buffer *out, text_t text);

/* Appends `text` with each %XX decoded. Returns false if some '%' was not followed by XX. */
bool percent_decode(struct buffer *out, text_t text);

/* Appends `text` with control characters as \xNN, so that a terminal or a log shows it as text. */
void append_printable(struct buffer *out, text_t text);

/* Appends `text`, which is UTF-8, as a JSON string that is also safe inside a <script>. */
void append_json_string(struct buffer *out, text_t text);

void append_integer(struct buffer *out, int64_t value);

/* Writes 2 * `size` digits and a NUL. */
void hex_encode(char *digits, const void *bytes, size_t size);

/* Returns whether `digits` is exactly 2 * `size` lower-case hex digits. */
bool hex_decode(void *bytes, size_t size, text_t digits);
