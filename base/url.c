#include "base/url.h"

#include <ctype.h>

bool url_has_scheme(text_t url)
{
	size_t size = 0;
	while (size < url.size &&
	       (isalpha((uint8_t)url.data[size]) ||
		(size && url.data[size] && strchr("0123456789+-.", url.data[size]))))
		size++;
	return size && text_starts_with(text_skip(url, size), TEXT(":"));
}

text_t url_strip_query(text_t url)
{
	text_t unfragmented = text_cut(&url, '#');
	return text_cut(&unfragmented, '?');
}

void append_url_path(struct buffer *out, text_t url)
{
	percent_decode(out, url_strip_query(url));
}

/* The size of "scheme://host", which ".." cannot remove. */
static size_t get_origin_size(text_t url)
{
	text_t rest = url;
	if (!url_has_scheme(url))
		return 0;
	text_cut(&rest, ':');
	if (!text_starts_with(rest, TEXT("//")))
		return url.size;
	rest = text_skip(rest, 2);
	text_t host = text_cut(&rest, '/');
	return (size_t)(host.data + host.size - url.data);
}

/* Works in place on what follows `start`. A relative path is left as it is. */
static void remove_dot_segments(struct buffer *out, size_t start)
{
	text_t url = text_skip(buffer_get_text(out), start),
	       rest = text_skip(url, get_origin_size(url));
	if (out->failed || !text_starts_with(rest, TEXT("/")))
		return;
	char *path_start = (char *)rest.data, *cursor = path_start;
	while (rest.size) {
		text_t segment = text_cut(&rest, '/');
		if (TEXT_IS(segment, "..")) {
			char *slash = memrchr(path_start, '/', (size_t)(cursor - path_start));
			cursor = slash ? slash : path_start;
		} else if (segment.size && !TEXT_IS(segment, ".")) {
			*cursor = '/';
			cursor = (char *)memmove(cursor + 1, segment.data, segment.size) +
				 segment.size;
		}
	}
	buffer_commit(out, cursor > path_start ? cursor : cursor + 1);
}

void append_script_location(struct buffer *out, text_t name)
{
	size_t start = out->size;
	if (url_has_scheme(name))
		append_url_path(out, text_skip(name, text_starts_with(name, FILE_SCHEME)
							     ? FILE_SCHEME.size
							     : 0));
	else
		buffer_append_text(out, name);
	remove_dot_segments(out, start);
}

static void append_base(struct buffer *out, text_t base, text_t name)
{
	const char *slash = memrchr(base.data, '/', base.size);
	size_t directory = slash ? (size_t)(slash - base.data) + 1 : 0;
	buffer_append(out, base.data,
		      text_starts_with(name, TEXT("/")) ? get_origin_size(base) : directory);
}

void append_joined_path(struct buffer *out, text_t base, text_t name)
{
	size_t start = out->size;
	append_base(out, base, name);
	buffer_append_text(out, name);
	remove_dot_segments(out, start);
}

void append_resolved_url(struct buffer *out, text_t base, text_t reference)
{
	size_t start = out->size;
	if (text_starts_with(reference, FILE_SCHEME)) {
		append_script_location(out, reference);
	} else if (url_has_scheme(reference)) {
		buffer_append_text(out, reference);
	} else {
		append_base(out, base, reference);
		percent_decode(out, reference);
		remove_dot_segments(out, start);
	}
}

bool path_is_under(text_t path, text_t prefix, text_t *rest)
{
	if (!prefix.size || !text_starts_with(path, prefix))
		return false;

	text_t tail = text_skip(path, prefix.size);
	if (!text_ends_with(prefix, TEXT("/")) && !text_starts_with(tail, TEXT("/")))
		return false;
	while (text_starts_with(tail, TEXT("/")))
		tail = text_skip(tail, 1);
	*rest = tail;
	return true;
}
