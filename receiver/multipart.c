#include "receiver/multipart.h"

#include "receiver/request.h"

static constexpr size_t CRLF_SIZE = 2;

/* Returns the value of the parameter `name` of `header`, without its quotes. */
static text_t find_parameter(text_t header, const char *name)
{
	while (header.size) {
		text_t value = text_cut(&header, ';');
		if (!header_has_value(text_cut(&value, '='), name))
			continue;
		value = text_trim(value);
		bool is_quoted = value.size >= 2 && value.data[0] == '"' &&
				 text_ends_with(value, TEXT("\""));
		return is_quoted ? (text_t){ value.data + 1, value.size - 2 } : value;
	}
	return TEXT("");
}

/* Sets `*before` to what precedes `separator`, and advances `*rest` past that. */
static bool cut_at(text_t *rest, text_t separator, text_t *before)
{
	const char *match = memmem(rest->data, rest->size, separator.data, separator.size);
	if (!match)
		return false;
	*before = (text_t){ rest->data, (size_t)(match - rest->data) };
	*rest = text_skip(*rest, before->size + separator.size);
	return true;
}

int multipart_open(struct multipart *multipart, text_t content_type, text_t body,
		   struct error *error)
{
	text_t boundary = find_parameter(content_type, "boundary"), preamble;
	if (!boundary.size || boundary.size > MAX_BOUNDARY_LENGTH)
		return error_set(error, EINVAL,
				 "Content-Type \"%.*s\" has no boundary of 1 to %zu characters",
				 TEXT_ARGS(content_type), MAX_BOUNDARY_LENGTH);
	char *end = mempcpy(stpcpy(multipart->delimiter, "\r\n--"), boundary.data, boundary.size);
	multipart->delimiter_size = (size_t)(end - multipart->delimiter);
	multipart->rest = body;
	text_t delimiter = { multipart->delimiter, multipart->delimiter_size };
	if (!cut_at(&multipart->rest, text_skip(delimiter, CRLF_SIZE), &preamble))
		return error_set(error, EINVAL, "the multipart body lacks its boundary \"%.*s\"",
				 TEXT_ARGS(boundary));
	return 0;
}

static text_t find_part_name(text_t headers)
{
	while (headers.size) {
		text_t value = text_cut(&headers, '\n');
		if (header_has_value(text_cut(&value, ':'), "Content-Disposition"))
			return find_parameter(value, "name");
	}
	return TEXT("");
}

bool multipart_next(struct multipart *multipart, struct form_part *part, struct error *error)
{
	if (error->code || text_starts_with(multipart->rest, TEXT("--")))
		return false;
	text_t headers, delimiter = { multipart->delimiter, multipart->delimiter_size };
	if (!cut_at(&multipart->rest, delimiter, &part->content)) {
		error_record(error, EINVAL, "the multipart body ends before its closing boundary");
		return false;
	}
	if (!cut_at(&part->content, TEXT("\r\n\r\n"), &headers)) {
		headers = part->content;
		part->content = TEXT("");
	}
	part->name = find_part_name(headers);
	return true;
}
