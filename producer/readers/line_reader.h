/* Reads a text input line by line, and keeps only the unread part in memory. */
#pragma once

#include "producer/readers/reader_state.h"

struct line_reader {
	struct reader *reader;
	text_t unread;	      /* the buffered text after the current line */
	uint64_t line_number; /* of the current line, from 1 */
};

static inline struct line_reader line_reader_create(struct reader *reader)
{
	return (struct line_reader){ reader, buffer_get_text(&reader->input.data) };
}

bool line_reader_refill(struct line_reader *lines, text_t *line);

/* Returns false at the end. `line` excludes the '\n', and is valid until the next call. */
ALWAYS_INLINE bool line_reader_next(struct line_reader *lines, text_t *line)
{
	const char *end = memchr(lines->unread.data, '\n', lines->unread.size);
	if (unlikely(!end))
		return line_reader_refill(lines, line);
	*line = (text_t){ lines->unread.data, (size_t)(end - lines->unread.data) };
	lines->unread = text_skip(lines->unread, line->size + 1);
	lines->line_number++;
	return true;
}

/* Consumes the next line if it is already buffered and equals `expected`. */
ALWAYS_INLINE bool line_reader_skip_if_equal(struct line_reader *lines, text_t expected)
{
	if (lines->unread.size <= expected.size || lines->unread.data[expected.size] != '\n' ||
	    !text_starts_with(lines->unread, expected))
		return false;
	lines->unread = text_skip(lines->unread, expected.size + 1);
	lines->line_number++;
	return true;
}

/* Counts a line for the summary. */
void line_reader_count_unreadable(struct line_reader *lines, uint64_t line_number);
