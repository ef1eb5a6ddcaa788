/*
 * Reading JSON forward, one value at a time:
 *
 *	for (bool more = json_enter_object(json); more && json_next(json);) {
 *		if (JSON_KEY(json, "name"))
 *			name = json_read_string(json);
 *	}
 *
 * A value that is not read is skipped, and null counts as absent. The first error is recorded with
 * its line and column. Later calls return empty values, so one check at the end is enough.
 */
#pragma once

#include "base/error.h"
#include "base/json_index.h"
#include "base/text.h"

struct json {
	text_t key;   /* of the current value, in an object */
	text_t token; /* the current scalar as written, or the bracket that opens a container */
	struct error *error;

	struct json_index *index;
	struct buffer *text;
	const uint32_t *first, *next;	/* offsets of tokens */
	struct buffer closing_brackets; /* the bracket that will end each open container */
	bool has_pending_container;	/* the current value is a container not yet entered */
	bool is_first, has_escapes;
	struct buffer unescaped_key, unescaped_value;
};

#define JSON_KEY(json, literal) TEXT_IS((json)->key, literal)

/* `json` starts zeroed, and may be reopened. `text` is modified and must outlive the reading. */
int json_open(struct json *json, struct buffer *text, struct error *error);
void json_free(struct json *json);

/* Makes the top value the current one again. */
void json_rewind(struct json *json);

/* A saved position. json_seek() makes the value at that position the top-level value. */
typedef const uint32_t *json_mark_t;

static inline json_mark_t json_get_mark(const struct json *json)
{
	return json->next - 1;
}

void json_seek(struct json *json, json_mark_t mark);

/* Call after the top-level value. Returns the first error, including one for trailing text. */
int json_finish(struct json *json);

/* Each enters the current value, and returns false if it is null or of another type. */
bool json_enter_object(struct json *json);
bool json_enter_array(struct json *json);

/* Advances to the next value of the innermost container. At its end, exits it and returns false. */
bool json_next(struct json *json);

static inline const char *json_get_token(const struct json *json, const uint32_t *offset)
{
	return json->text->data + *offset;
}

/* Makes the token at `offset` the current value. */
ALWAYS_INLINE void json_set_current_value(struct json *json, const uint32_t *offset)
{
	const char *start = json_get_token(json, offset);
	size_t size = offset[1] - offset[0];
	while (size > 1 && (uint8_t)start[size - 1] <= ' ')
		size--;
	json->token = (text_t){ start, size };
	json->has_pending_container = *start == '{' || *start == '[';
	json->next = offset + 1;
}

static inline bool json_can_start_value(char first)
{
	return first && first != ',' && first != ':' && first != '}' && first != ']';
}

/*
 * A faster json_next() for an object whose order of keys is predictable. Advances to the next
 * member only if its key is `literal` and no white space precedes its colon; otherwise changes
 * nothing.
 */
#define JSON_NEXT_IF_KEY(json, literal) json_next_if_key(json, TEXT(",\"" literal "\":"))

ALWAYS_INLINE bool json_next_if_key(struct json *json, text_t pattern)
{
	const uint32_t *key = json->next + !json->is_first;
	const char *start = json_get_token(json, json->next);
	/* The padding makes it safe to compare past the end of the text. */
	bool is_match = json->is_first ? memcmp(start, pattern.data + 1, pattern.size - 1) == 0
				       : memcmp(start, pattern.data, pattern.size) == 0;
	if (!is_match || json->has_pending_container || json->error->code ||
	    !json_can_start_value(*json_get_token(json, key + 2)))
		return false;
	json->is_first = false;
	json_set_current_value(json, key + 2);
	json->key = (text_t){ pattern.data + strlen(",\""), pattern.size - strlen(",\"\":") };
	return true;
}

/* Loops over the members of the current value. A `break` leaves the cursor inside it. */
#define FOR_EACH_MEMBER(json) FOR_EACH_AT(json, json_enter_object, __LINE__)
#define FOR_EACH_ELEMENT(json) FOR_EACH_AT(json, json_enter_array, __LINE__)
#define FOR_EACH_AT(json, enter_container, line) FOR_EACH_NAMED(json, enter_container, line)
#define FOR_EACH_NAMED(json, enter_container, line)                                                \
	for (bool in_##line = enter_container(json); in_##line && json_next(json);)

static inline bool json_is(const struct json *json, char first)
{
	return json->token.data[0] == first;
}

static inline bool json_is_number(const struct json *json)
{
	return json_is(json, '-') || (json->token.data[0] >= '0' && json->token.data[0] <= '9');
}

/* Valid until the next call. A lone surrogate becomes U+FFFD. */
text_t json_read_string(struct json *json);

bool json_read_bool(struct json *json);

/* A number, or a string that holds one, times `scale` and rounded. Integers stay exact. */
int64_t json_read_scaled(struct json *json, int64_t scale);

/* Nearly every number is a short run of digits. */
ALWAYS_INLINE bool json_parse_short_integer(text_t text, int64_t *value)
{
	size_t sign = text.size && text.data[0] == '-';
	if (text.size - sign - 1 >= 18)
		return false;
	int64_t sum = 0;
	for (size_t i = sign; i < text.size; i++) {
		unsigned digit = (unsigned)(text.data[i] - '0');
		if (digit > 9)
			return false;
		sum = sum * 10 + digit;
	}
	*value = sign ? -sum : sum;
	return true;
}

int64_t json_read_integer_slow_path(struct json *json, int64_t minimum, int64_t maximum);
bool json_is_integer_slow_path(const struct json *json, int64_t *value);

/* Like json_read_scaled() with a `scale` of 1. A value out of range is an error. */
ALWAYS_INLINE int64_t json_read_integer(struct json *json, int64_t minimum, int64_t maximum)
{
	int64_t value;
	if (likely(json_parse_short_integer(json->token, &value) && value >= minimum &&
		   value <= maximum))
		return value;
	return json_read_integer_slow_path(json, minimum, maximum);
}

/* Whether the value is a whole 64-bit number, or a string that holds one. It never fails. */
ALWAYS_INLINE bool json_is_integer(const struct json *json, int64_t *value)
{
	return json_parse_short_integer(json->token, value) ||
	       json_is_integer_slow_path(json, value);
}

/* Records an error at the current value. Returns its code. */
PRINTF(3) int json_set_error(struct json *json, int code, const char *format, ...);
