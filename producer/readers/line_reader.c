#include "producer/readers/line_reader.h"

#include "base/limits.h"

/* The slow path of line_reader_next(): reads until the buffer holds a whole line. */
bool line_reader_refill(struct line_reader *lines, text_t *line)
{
	struct input *input = &lines->reader->input;
	struct error *error = &lines->reader->result.error;
	size_t searched_size = lines->unread.size;
	memmove(input->data.data, lines->unread.data, searched_size);
	input->data.size = searched_size;
	while (!input->at_end && !error->code && !input_fill(input, searched_size + 1) &&
	       !memchr(input->data.data + searched_size, '\n', input->data.size - searched_size)) {
		searched_size = input->data.size;
		if (searched_size > MAX_STRING_BYTES)
			error_record(error, E2BIG, "line %llu is over the limit of 16 MiB",
				     (unsigned long long)lines->line_number + 1);
	}
	lines->unread = error->code ? TEXT("") : buffer_get_text(&input->data);
	bool has_line = lines->unread.size;
	*line = text_cut(&lines->unread, '\n');
	lines->line_number++;
	return has_line;
}

void line_reader_count_unreadable(struct line_reader *lines, uint64_t line_number)
{
	struct read_result *result = &lines->reader->result;
	if (!result->unreadable_lines++ || line_number < result->first_unreadable_line)
		result->first_unreadable_line = line_number;
}
