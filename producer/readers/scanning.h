/* Character classes and small parsers for the text formats. */
#pragma once

#include "base/text.h"

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Returns the value of 1 to 18 decimal digits, or -1 for any other text. */
static inline int64_t parse_decimal(text_t digits)
{
	int64_t number = digits.size && digits.size < 19 ? 0 : -1;
	for (size_t i = 0; number >= 0 && i < digits.size; i++)
		number = is_digit(digits.data[i]) ? number * 10 + (digits.data[i] - '0') : -1;
	return number;
}

/* Splits `text` at its last `separator`, and leaves the prefix in it. False if there is none. */
static inline bool cut_last(text_t *text, char separator, text_t *suffix)
{
	const char *match = text->size ? memrchr(text->data, separator, text->size) : nullptr;
	if (!match)
		return false;
	*suffix = text_skip(*text, (size_t)(match + 1 - text->data));
	text->size = (size_t)(match - text->data);
	return true;
}

/* Removes `suffix` from `text` if it is present, and returns whether it was. */
static inline bool remove_suffix(text_t *text, text_t suffix)
{
	bool is_present = text_ends_with(*text, suffix);
	text->size -= is_present ? suffix.size : 0;
	return is_present;
}

/* Removes a trailing ":NUMBER" from `text` if it is present, and returns whether it was. */
static inline bool remove_position(text_t *text, uint32_t *position)
{
	text_t prefix = *text, digits;
	int64_t number = cut_last(&prefix, ':', &digits) ? parse_decimal(digits) : -1;
	if (number < 0 || number > UINT32_MAX)
		return false;
	*text = prefix;
	*position = (uint32_t)number;
	return true;
}

/* Splits "PREFIX(CONTENT)", in which CONTENT may nest parentheses, and leaves PREFIX in `text`. */
static inline bool cut_parenthesized(text_t *text, text_t *content)
{
	size_t depth = 0;
	for (size_t i = text_ends_with(*text, TEXT(")")) ? text->size : 0; i--;) {
		depth += (text->data[i] == ')') - (size_t)(text->data[i] == '(');
		if (!depth) {
			*content = (text_t){ text->data + i + 1, text->size - i - 2 };
			text->size = i;
			return true;
		}
	}
	return false;
}
