#pragma once

#include "base/text.h"

/* base64_get_digit() returns at least this for a character that is not a base64 digit. */
static constexpr unsigned BASE64_INVALID_DIGIT = 64;

/* Each digit's value plus one. */
extern const uint8_t base64_digits[256];

ALWAYS_INLINE unsigned base64_get_digit(const char *cursor)
{
	return base64_digits[(uint8_t)*cursor] - 1u;
}

/* Appends the bytes, and returns whether `text` is base64. Padding is optional. */
bool base64_decode(struct buffer *out, text_t text);
