#include "analysis/markdown.h"

/* A longer name is truncated, since a comment has a size limit and C++ names can be huge. */
static constexpr size_t MAX_CODE_SIZE = 300;

static void append_escaped_character(struct buffer *out, char character, bool is_in_table)
{
	/* A backtick would end the span, and a backslash could cancel the escape of a bar. */
	if (character == '`' || (is_in_table && character == '\\'))
		buffer_printf(out, "\\x%02x", character);
	else if (is_in_table && character == '|')
		buffer_puts(out, "\\|");
	else
		buffer_append(out, &character, 1);
}

static void append_span(struct buffer *out, text_t text, uint32_t line, bool is_in_table)
{
	struct buffer printable = {};
	size_t size = utf8_get_valid_size((text_t){ text.data, MIN(text.size, MAX_CODE_SIZE) });
	append_printable(&printable, (text_t){ text.data, size });
	buffer_puts(out, printable.size ? "`" : "` ");
	for (size_t i = 0; i < printable.size; i++) {
		char character = printable.data[i];
		bool is_plain_backslash = character == '\\' &&
					  (i + 1 == printable.size || printable.data[i + 1] != '|');
		append_escaped_character(out, character, is_in_table && !is_plain_backslash);
	}
	buffer_puts(out, size < text.size ? "…" : "");
	if (line)
		buffer_printf(out, ":%u", line);
	buffer_puts(out, "`");
	out->failed |= printable.failed;
	buffer_free(&printable);
}

void markdown_append_code(struct buffer *out, text_t text)
{
	append_span(out, text, 0, false);
}

void markdown_append_function_cell(struct buffer *out, struct function_location function)
{
	append_span(out, function.name, 0, true);
	if (!function.file.size)
		return;
	buffer_puts(out, " ");
	append_span(out, function.file, function.line, true);
}
