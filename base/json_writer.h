/*
 * Writes compact JSON into a buffer, whose `failed` flag reports a failed allocation. Each function
 * takes the member's `key`, which is nullptr for an array element or the top-level value.
 */
#pragma once

#include "base/text.h"

struct json_writer {
	struct buffer *out;
	bool needs_comma, needs_newline;
};

/* Writes `key`, escaped, and a colon. */
void json_write_escaped_key(struct buffer *out, const char *key);

/* Writes the separators and the key. Inlined so that a literal key is checked at compile time. */
ALWAYS_INLINE void json_begin_value(struct json_writer *writer, const char *key)
{
	const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
	size_t size = key && __builtin_constant_p(strlen(key)) ? strspn(key, letters) : 0;
	bool is_plain_literal = size && !key[size];
	char *cursor = buffer_reserve(writer->out, size + strlen(",\n\"\":"));
	if (unlikely(!cursor))
		return;
	if (writer->needs_comma)
		*cursor++ = ',';
	if (writer->needs_newline)
		*cursor++ = '\n';
	if (is_plain_literal) {
		*cursor = '"';
		cursor = mempcpy(mempcpy(cursor + 1, key, size), "\":", 2);
	}
	buffer_commit(writer->out, cursor);
	writer->needs_comma = true;
	writer->needs_newline = false;
	if (key && !is_plain_literal)
		json_write_escaped_key(writer->out, key);
}

ALWAYS_INLINE void json_begin_object(struct json_writer *writer, const char *key)
{
	json_begin_value(writer, key);
	buffer_puts(writer->out, "{");
	writer->needs_comma = false;
}

ALWAYS_INLINE void json_begin_array(struct json_writer *writer, const char *key)
{
	json_begin_value(writer, key);
	buffer_puts(writer->out, "[");
	writer->needs_comma = false;
}

void json_end_object(struct json_writer *writer);
void json_end_array(struct json_writer *writer);

/* `text` is UTF-8. The result is also safe inside an HTML <script>. */
ALWAYS_INLINE void json_write_text(struct json_writer *writer, const char *key, text_t text)
{
	json_begin_value(writer, key);
	append_json_string(writer->out, text);
}

ALWAYS_INLINE void json_write_integer(struct json_writer *writer, const char *key, int64_t value)
{
	json_begin_value(writer, key);
	append_integer(writer->out, value);
}

/* Writes `value` as a decimal string, for readers that would round a number to a double. */
ALWAYS_INLINE void json_write_integer_string(struct json_writer *writer, const char *key,
					     int64_t value)
{
	json_begin_value(writer, key);
	buffer_puts(writer->out, "\"");
	append_integer(writer->out, value);
	buffer_puts(writer->out, "\"");
}

void json_write_string(struct json_writer *writer, const char *key, const char *string);
void json_write_bool(struct json_writer *writer, const char *key, bool value);
void json_write_null(struct json_writer *writer, const char *key);

/* Writes 15 significant digits, or null if `value` is not finite. */
void json_write_double(struct json_writer *writer, const char *key, double value);

/* Puts the next member, element or closing bracket on a new line. */
static inline void json_break_line(struct json_writer *writer)
{
	writer->needs_newline = true;
}
