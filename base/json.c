#include "base/json.h"

#include <ctype.h>
#include <math.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/limits.h"

/* A level of a tree is an object and an array. */
static constexpr int MAX_NESTING = 2 * MAX_DEPTH + 16;

static int set_error_at(struct json *json, const char *cursor, int code, const char *cause)
{
	if (json->error->code)
		return json->error->code;

	size_t line = 1;
	const char *start = json->text->data;
	for (const char *end; (end = memchr(start, '\n', (size_t)(cursor - start)));
	     start = end + 1)
		line++;
	return error_set(json->error, code, "line %zu, column %zu: %s", line,
			 (size_t)(cursor - start) + 1, cause);
}

int json_set_error(struct json *json, int code, const char *format, ...)
{
	char cause[ERROR_MESSAGE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	return set_error_at(json, json->token.data, code, cause);
}

static void set_type_error(struct json *json, const char *expected_type)
{
	json_set_error(json, EINVAL, "%s%.*s%s should be %s, not %.*s",
		       json->key.size ? "\"" : "a value", TEXT_ARGS(json->key),
		       json->key.size ? "\"" : "", expected_type, TEXT_ARGS(json->token));
}

static const char *get_text_end(const struct json *json)
{
	return json->text->data + json->text->size;
}

static const char *find_control_in_string(const struct json *json)
{
	const char *cursor = json->text->data;
	for (bool in_string = false;
	     cursor < get_text_end(json) && !(in_string && (uint8_t)*cursor < ' '); cursor++) {
		in_string ^= *cursor == '"';
		cursor += *cursor == '\\';
	}
	return MIN(cursor, get_text_end(json));
}

static int set_syntax_error(struct json *json, const char *cursor)
{
	if (cursor < get_text_end(json))
		return set_error_at(
			json, cursor, EINVAL,
			"invalid JSON: a comma, colon or bracket is missing or misplaced");
	return set_error_at(json, get_text_end(json), EINVAL,
			    "the JSON is not closed here: the file is truncated");
}

static int set_index_error(struct json *json, enum json_status status)
{
	if (status == JSON_NO_MEMORY)
		return error_set_no_memory(json->error);
	if (status == JSON_CONTROL_IN_STRING)
		return set_error_at(
			json, find_control_in_string(json), EINVAL,
			"invalid JSON: a string is not closed, or has a raw control character");
	return set_syntax_error(json, get_text_end(json));
}

static enum json_status open_index(struct json *json)
{
	char *padding = buffer_reserve(json->text, JSON_PADDING);
	if (!padding || json->text->failed)
		return JSON_NO_MEMORY;
	memset(padding, 0, JSON_PADDING);
	return json_index_open(&json->index, json->text->data, json->text->size, &json->first);
}

void json_seek(struct json *json, json_mark_t mark)
{
	json->key = TEXT("");
	buffer_clear(&json->closing_brackets);
	json_set_current_value(json, mark);
}

void json_rewind(struct json *json)
{
	json_seek(json, json->first);
}

int json_open(struct json *json, struct buffer *text, struct error *error)
{
	json->text = text;
	json->error = error;
	json->key = json->token = TEXT("");
	int err = json_index_load_library(error);
	if (err)
		return err;
	enum json_status status = open_index(json);
	if (status == JSON_NOT_UTF8) {
		struct buffer repaired = {};
		utf8_repair(&repaired, buffer_get_text(text));
		buffer_free(text);
		*text = repaired;
		status = open_index(json);
	}
	if (status)
		return set_index_error(json, status);
	json_rewind(json);
	json->has_escapes = text_contains(buffer_get_text(text), TEXT("\\"));
	return 0;
}

void json_free(struct json *json)
{
	json_index_free(json->index);
	buffer_free(&json->closing_brackets);
	buffer_free(&json->unescaped_key);
	buffer_free(&json->unescaped_value);
	*json = (struct json){};
}

int json_finish(struct json *json)
{
	if (!json->error->code && json_get_token(json, json->next) < get_text_end(json))
		return set_error_at(json, json_get_token(json, json->next), EINVAL,
				    "more text follows the end of the JSON");
	return json->error->code;
}

static bool is_null(const struct json *json)
{
	return TEXT_IS(json->token, "null");
}

ALWAYS_INLINE bool enter_container(struct json *json, char bracket, const char *expected_type)
{
	if (json->error->code)
		return false;
	if (unlikely(!json_is(json, bracket))) {
		if (!is_null(json))
			set_type_error(json, expected_type);
		return false;
	}
	if (unlikely(json->closing_brackets.size == MAX_NESTING))
		return !json_set_error(
			json, E2BIG, "the JSON nesting depth exceeds the limit of %d", MAX_NESTING);
	json->has_pending_container = false;
	json->is_first = true;
	return buffer_append(&json->closing_brackets, bracket == '{' ? "}" : "]", 1) ||
	       !error_set_no_memory(json->error);
}

bool json_enter_object(struct json *json)
{
	return enter_container(json, '{', "an object");
}

bool json_enter_array(struct json *json)
{
	return enter_container(json, '[', "an array");
}

/* Whether `cursor` starts the escape of a high (0) or a low (1) surrogate. */
static bool is_surrogate(const char *cursor, int half)
{
	static const char *const second_digits[] = { "89abAB", "cdefCDEF" };
	return cursor[0] == '\\' && cursor[1] == 'u' && tolower((uint8_t)cursor[2]) == 'd' &&
	       cursor[3] && strchr(second_digits[half], cursor[3]) &&
	       isxdigit((uint8_t)cursor[4]) && isxdigit((uint8_t)cursor[5]);
}

/*
 * JavaScript strings can hold lone surrogates, and simdjson refuses them. Only whole escapes may
 * change: simdjson copies up to the closing quote, so that must stay where it is.
 */
static void replace_lone_surrogates(char *cursor, const char *end)
{
	static const char replacement[] = { '\\', 'u', 'f', 'f', 'f', 'd' };
	const size_t escape = sizeof(replacement);
	while (cursor < end && (cursor = memchr(cursor, '\\', (size_t)(end - cursor)))) {
		bool high = is_surrogate(cursor, 0);
		if (high && is_surrogate(cursor + escape, 1))
			cursor += escape;
		else if ((high || is_surrogate(cursor, 1)) && cursor + escape <= end)
			memcpy(cursor, replacement, escape);
		cursor += 2;
	}
}

static text_t decode_escapes(struct json *json, text_t raw, struct buffer *scratch)
{
	replace_lone_surrogates((char *)raw.data, raw.data + raw.size);
	char *start = buffer_reserve(scratch, raw.size + JSON_PADDING);
	char *end = start ? json_index_unescape(json->index, raw.data, start) : nullptr;
	if (end &&
	    end > start + raw.size) /* a buffer overrun in simdjson, invisible to sanitizers */
		abort();
	if (end)
		return (text_t){ start, (size_t)(end - start) };
	if (start)
		set_error_at(json, raw.data, EINVAL, "invalid JSON: a string has a bad escape");
	else
		error_record(json->error, ENOMEM, "out of memory");
	return TEXT("");
}

ALWAYS_INLINE text_t unescape_string(struct json *json, text_t raw, struct buffer *scratch)
{
	bool is_plain = !json->has_escapes || !memchr(raw.data, '\\', raw.size);
	return likely(is_plain) ? raw : decode_escapes(json, raw, scratch);
}

static void skip_container(struct json *json)
{
	for (size_t depth = 1; depth && json_get_token(json, json->next) < get_text_end(json);
	     json->next++) {
		char first = *json_get_token(json, json->next);
		depth += (first == '{' || first == '[') - (size_t)(first == '}' || first == ']');
	}
	json->has_pending_container = false;
}

/* At the end of the text each token is a zero byte of padding, which is a syntax error. */
bool json_next(struct json *json)
{
	if (unlikely(json->error->code))
		return false;
	if (json->has_pending_container)
		skip_container(json);

	const uint32_t *cursor = json->next;
	char closing_bracket = json->closing_brackets.data[json->closing_brackets.size - 1];
	bool needs_comma = !json->is_first;
	json->is_first = false;
	if (*json_get_token(json, cursor) == closing_bracket) {
		json->next++;
		json->closing_brackets.size--;
		return false;
	}
	if (unlikely(needs_comma && *json_get_token(json, cursor++) != ','))
		return !set_syntax_error(json, json_get_token(json, cursor - 1));

	json->key.size = 0;
	if (closing_bracket == '}') {
		const char *key = json_get_token(json, cursor),
			   *end = json_get_token(json, cursor + 1);
		if (unlikely(*key != '"' || *end != ':'))
			return !set_syntax_error(json, *key == '"' ? end : key);
		while (*end != '"')
			end--;
		json->key = unescape_string(json, (text_t){ key + 1, (size_t)(end - key - 1) },
					    &json->unescaped_key);
		cursor += 2;
	}
	if (unlikely(!json_can_start_value(*json_get_token(json, cursor))))
		return !set_syntax_error(json, json_get_token(json, cursor));
	json_set_current_value(json, cursor);
	return true;
}

static text_t get_unquoted_token(const struct json *json)
{
	return json_is(json, '"') && json->token.size >= 2
		       ? (text_t){ json->token.data + 1, json->token.size - 2 }
		       : json->token;
}

text_t json_read_string(struct json *json)
{
	if (likely(json_is(json, '"') && !json->error->code))
		return unescape_string(json, get_unquoted_token(json), &json->unescaped_value);
	if (!is_null(json))
		set_type_error(json, "a string");
	return TEXT("");
}

bool json_read_bool(struct json *json)
{
	bool value = TEXT_IS(json->token, "true");
	if (!value && !TEXT_IS(json->token, "false") && !is_null(json))
		set_type_error(json, "true or false");
	return value;
}

/* A long double holds every 64-bit integer exactly. Returns NAN for what is not a number. */
static long double parse_real(text_t text)
{
	if (!text.size || strspn(text.data, "0123456789+-.eE") != text.size)
		return NAN;
	char *end;
	long double value = strtold(text.data, &end);
	return end == text.data + text.size ? value : NAN;
}

static bool fits_64_bits(long double value)
{
	return value >= (long double)INT64_MIN && value <= (long double)INT64_MAX;
}

int64_t json_read_scaled(struct json *json, int64_t scale)
{
	int64_t value;
	if (likely(json_parse_short_integer(get_unquoted_token(json), &value) &&
		   !ckd_mul(&value, value, scale)))
		return value;

	long double real = parse_real(get_unquoted_token(json)) * (long double)scale;
	if (fits_64_bits(real))
		return llroundl(real);
	if (!isnan(real))
		json_set_error(json, EOVERFLOW, "%.*s does not fit in 64 bits%s",
			       TEXT_ARGS(json->token), scale > 1 ? " as nanoseconds" : "");
	else if (!is_null(json))
		set_type_error(json, "a number");
	return 0;
}

int64_t json_read_integer_slow_path(struct json *json, int64_t minimum, int64_t maximum)
{
	int64_t value = json_read_scaled(json, 1);
	if (likely(value >= minimum && value <= maximum))
		return value;
	char range[64];
	snprintf(range, sizeof(range), "at %s %lld", value < minimum ? "least" : "most",
		 (long long)(value < minimum ? minimum : maximum));
	set_type_error(json, range);
	return 0;
}

bool json_is_integer_slow_path(const struct json *json, int64_t *value)
{
	if (json_parse_short_integer(get_unquoted_token(json), value))
		return true;
	long double real = parse_real(get_unquoted_token(json));
	*value = fits_64_bits(real) ? (int64_t)real : 0;
	return (long double)*value == real;
}
