/*
 * inih parses section headers and keys. Its line limit and its comment rule are fixed when it is
 * built, so it receives each line only up to the delimiter, and the remainder is parsed here.
 */
#include "daemon/config_file.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>

static constexpr size_t MAX_TITLE_LENGTH = 49; /* inih truncates a longer one */
static constexpr size_t MAX_KEY_LENGTH = 100;

struct reader {
	enum {
		READER_BETWEEN_ENTRIES,
		READER_AFTER_HEADER, /* inih has the header, but reports it only with a key */
		READER_EXPECTING_SECTION,
		READER_EXPECTING_SETTING,
	} state;
	text_t unread;
	text_t remainder; /* of the current line, after its ']', '=' or ':' */
	int line_number;
	config_entry_vector *entries;
	struct arena *arena;
	struct error *error;
};

#define reader_fail(reader, ...)                                                                   \
	config_error_set((reader)->error, (reader)->line_number, __VA_ARGS__)

static size_t find_any(text_t text, const char *characters)
{
	size_t offset = 0;
	while (offset < text.size && !(text.data[offset] && strchr(characters, text.data[offset])))
		offset++;
	return offset;
}

static bool is_comment_or_empty(text_t text)
{
	return !text.size || text.data[0] == '#' || text.data[0] == ';';
}

/* A line ends with LF, CRLF or CR. Concatenated files can have a byte-order mark on any line. */
static text_t cut_line(text_t *unread)
{
	text_t line = { unread->data, find_any(*unread, "\r\n") };
	*unread = text_skip(*unread, line.size);
	*unread =
		text_skip(*unread, text_starts_with(*unread, TEXT("\r\n")) ? 2 : unread->size > 0);
	return text_trim(text_strip_bom(line));
}

static int check_characters(struct reader *reader, text_t line)
{
	for (size_t i = 0; i < line.size; i++) {
		if (iscntrl((uint8_t)line.data[i]) && line.data[i] != '\t')
			return reader_fail(reader, "unexpected control character 0x%02X",
					   line.data[i]);
	}
	return 0;
}

/* Writes the part of `line` that inih parses. */
static int split_line(struct reader *reader, text_t line, char *head, size_t head_size)
{
	bool is_header = line.data[0] == '[';
	size_t end = find_any(line, is_header ? "];" : "=:;");
	if (end == line.size || !end || line.data[end] == ';')
		return reader_fail(reader, "expected [section] or key = value");
	if (is_header ? end - 1 > MAX_TITLE_LENGTH : end > MAX_KEY_LENGTH)
		return reader_fail(reader, "the %s exceeds the limit of %zu characters",
				   is_header ? "section title" : "key",
				   is_header ? MAX_TITLE_LENGTH : MAX_KEY_LENGTH);
	snprintf(head, head_size, "%.*s", (int)end + 1, line.data);
	reader->remainder = text_skip(line, end + 1);
	reader->state = is_header ? READER_AFTER_HEADER : READER_EXPECTING_SETTING;
	return 0;
}

static char *read_line(char *head, int head_size, void *context)
{
	struct reader *reader = context;
	if (reader->state == READER_AFTER_HEADER) {
		reader->state = READER_EXPECTING_SECTION;
		snprintf(head, (size_t)head_size, "section=");
		return head;
	}
	while (reader->unread.size && reader->state == READER_BETWEEN_ENTRIES &&
	       !reader->error->code) {
		text_t line = cut_line(&reader->unread);
		reader->line_number++;
		if (!is_comment_or_empty(line) && !check_characters(reader, line) &&
		    !split_line(reader, line, head, (size_t)head_size))
			return head;
	}
	return nullptr;
}

/* Returns the quote that closes the one at the start of `value`, and removes that one. */
static text_t skip_opening_quote(text_t *value)
{
	static const char *const pairs[][2] = {
		{ "\"", "\"" }, { "'", "'" }, { "“", "”" }, { "‘", "’" }
	};
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		if (text_starts_with(*value, text_from_string(pairs[i][0]))) {
			*value = text_skip(*value, strlen(pairs[i][0]));
			return text_from_string(pairs[i][1]);
		}
	}
	return TEXT("");
}

/* A '#' or ';' starts a comment only after white space, so a URL keeps its fragment. */
static size_t find_comment(text_t text)
{
	for (size_t i = 1; i < text.size; i++) {
		if (isblank((uint8_t)text.data[i - 1]) && is_comment_or_empty(text_skip(text, i)))
			return i;
	}
	return text.size;
}

/* No message quotes the value, because a URL can contain a password. */
static int parse_value(struct reader *reader, const char *key, text_t *value, text_t *comment)
{
	*value = text_trim(reader->remainder);
	text_t quote = skip_opening_quote(value);
	if (!quote.size) {
		*comment = text_skip(reader->remainder, find_comment(reader->remainder));
		*value = text_trim(
			(text_t){ reader->remainder.data, reader->remainder.size - comment->size });
		if (text_contains(*value, TEXT("\u00a0")) || text_contains(*value, TEXT("\u200b")))
			return reader_fail(
				reader,
				"the value of %s contains a no-break or zero-width space; remove it, or put the value in quotes",
				key);
		if (text_ends_with(*value, TEXT("\\")))
			return reader_fail(
				reader,
				"the value of %s ends with \\, but cannot continue on the next line",
				key);
		return 0;
	}

	const char *end = memmem(value->data, value->size, quote.data, quote.size);
	if (!end)
		return reader_fail(reader, "the value of %s has no closing quote", key);
	size_t length = (size_t)(end - value->data);
	if (!is_comment_or_empty(text_trim(text_skip(*value, length + quote.size))))
		return reader_fail(reader, "the value of %s has text after its closing quote", key);
	value->size = length;
	return 0;
}

static int add_entry(struct reader *reader, enum config_entry_type type, const char *name)
{
	text_t value = TEXT(""), comment = TEXT(""), remainder = text_trim(reader->remainder);
	if (type == CONFIG_SETTING && parse_value(reader, name, &value, &comment))
		return reader->error->code;
	if (type == CONFIG_SECTION && !is_comment_or_empty(remainder))
		return reader_fail(reader,
				   "unexpected text after [%s]; put each setting on its own line",
				   name);

	struct config_entry entry = {
		.line_number = reader->line_number,
		.type = type,
		.name = arena_copy_string(reader->arena, text_trim(text_from_string(name))),
		.value = arena_copy_string(reader->arena, value),
		.comment = arena_copy_string(reader->arena, comment),
	};
	if (reader->arena->failed || !vector_push(reader->entries, entry))
		return error_set_no_memory(reader->error);
	return 0;
}

static int handle_entry(void *context, const char *section, const char *key, const char *)
{
	struct reader *reader = context;
	bool is_section = reader->state == READER_EXPECTING_SECTION;
	reader->state = READER_BETWEEN_ENTRIES;
	return !add_entry(reader, is_section ? CONFIG_SECTION : CONFIG_SETTING,
			  is_section ? section : key);
}

int config_file_parse(config_entry_vector *entries, text_t text, struct arena *arena,
		      struct error *error)
{
	struct reader reader = {
		.unread = text, .entries = entries, .arena = arena, .error = error
	};
	if (ini_parse_stream(read_line, &reader, handle_entry, &reader))
		return reader_fail(&reader, "expected [section] or key = value");
	return error->code;
}
