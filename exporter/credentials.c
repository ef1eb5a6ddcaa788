#include "exporter/credentials.h"

#include <ctype.h>

#include "producer/readers/input.h"

static bool is_header_name(text_t name)
{
	for (size_t i = 0; i < name.size; i++) {
		uint8_t byte = (uint8_t)name.data[i];
		if (!isalnum(byte) && !(byte && strchr("-_.!#$%&'*+^`|~", byte)))
			return false;
	}
	return name.size;
}

static bool is_header_value(text_t value)
{
	return value.size && !text_contains(value, TEXT("\r")) &&
	       !text_contains(value, TEXT("\n")) && !memchr(value.data, '\0', value.size);
}

/* Returns whether the header is valid. */
static bool append_header(struct buffer *list, text_t name, text_t value)
{
	name = text_trim(name);
	value = text_trim(value);
	if (!is_header_name(name) || !is_header_value(value))
		return false;
	buffer_printf(list, "%.*s: %.*s%c", (int)name.size, name.data, (int)value.size, value.data,
		      '\0');
	return true;
}

int credentials_add_header(struct credentials *credentials, text_t name, text_t value,
			   struct error *error)
{
	if (!append_header(&credentials->fixed_headers, name, value))
		return error_set(error, EINVAL, "a header needs a name and a value, on one line");
	return credentials->fixed_headers.failed ? error_set_no_memory(error) : 0;
}

static int parse_header_file(struct buffer *list, text_t lines, struct error *error)
{
	for (uint32_t line_number = 1; lines.size; line_number++) {
		text_t value = text_trim(text_cut(&lines, '\n'));
		if (!value.size || value.data[0] == '#')
			continue;
		text_t name = text_cut(&value, ':');
		if (!append_header(list, name, value))
			return error_set(error, EINVAL, "line %u: expected `Name: value`",
					 line_number);
	}
	return 0;
}

static int read_content(const struct credential_file *file, struct buffer *content,
			struct error *error)
{
	struct input input = {};
	struct error cause = {};
	if (!input_open(&input, file->path, &cause) && !input_read_all(&input)) {
		text_t text = buffer_get_text(&input.data);
		if (file->kind == CREDENTIAL_HEADERS)
			parse_header_file(content, text, &cause);
		else if (text.size)
			buffer_append_text(content, text);
		else
			error_record(&cause, ENODATA, "the file is empty");
	}
	input_close(&input);
	input_free(&input);
	if (cause.code)
		return error_set(error, -cause.code, "%s: %s", file->path, cause.message);
	return content->failed ? error_set_no_memory(error) : 0;
}

int credentials_add_file(struct credentials *credentials, enum credential_kind kind,
			 const char *path, struct error *error)
{
	struct credential_file file = { .kind = kind, .path = path };
	if (stat(path, &file.status))
		return error_set(error, errno, "%s: %s", path, strerror(errno));
	int err = read_content(&file, &file.content, error);
	if (!err && !vector_push(&credentials->files, file))
		err = error_set_no_memory(error);
	if (err)
		buffer_free(&file.content);
	return err;
}

/*
 * Timestamps have the resolution of the kernel's tick, so a file may change again without changing
 * its status. A status is therefore trusted only if it was old when the content was read.
 */
static bool is_recent(const struct stat *status)
{
	int64_t age = clock_get_nanos(CLOCK_REALTIME) - timespec_to_nanos(status->st_ctim);
	return age > -SECOND && age < SECOND;
}

static bool is_same_version(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       timespec_to_nanos(a->st_ctim) == timespec_to_nanos(b->st_ctim);
}

/* Returns 1 if the content changed, 0 if not, or a negative errno. */
static int refresh_file(struct credential_file *file, struct error *error)
{
	struct stat status;
	if (!S_ISREG(file->status.st_mode))
		return 0; /* a pipe can be read only once */
	if (stat(file->path, &status))
		return error_set(error, errno, "%s: %s", file->path, strerror(errno));
	if (!S_ISREG(status.st_mode) ||
	    (file->is_stable && is_same_version(&status, &file->status)))
		return 0;

	bool is_stable = !is_recent(&status);
	struct buffer content = {};
	int err = read_content(file, &content, error);
	if (!err && !content.size && file->content.size)
		err = error_set(error, ENODATA, "%s: the file has no headers", file->path);
	if (err) {
		buffer_free(&content);
		return err;
	}
	bool has_changed = !text_equal(buffer_get_text(&content), buffer_get_text(&file->content));
	buffer_free(&file->content);
	file->content = content;
	file->status = status;
	file->is_stable = is_stable;
	return has_changed;
}

uint32_t credentials_refresh(struct credentials *credentials, struct error *error)
{
	uint32_t changed_count = 0;
	VECTOR_FOR_EACH(file, &credentials->files)
		changed_count += refresh_file(file, error) > 0;
	return changed_count;
}

void credentials_append_headers(const struct credentials *credentials, struct buffer *out)
{
	buffer_append_text(out, buffer_get_text(&credentials->fixed_headers));
	VECTOR_FOR_EACH(file, &credentials->files) {
		if (file->kind == CREDENTIAL_HEADERS)
			buffer_append_text(out, buffer_get_text(&file->content));
	}
}

text_t credentials_get_pem(const struct credentials *credentials, enum credential_kind kind)
{
	text_t pem = TEXT("");
	VECTOR_FOR_EACH(file, &credentials->files) {
		if (file->kind == kind)
			pem = buffer_get_text(&file->content);
	}
	return pem;
}

void credentials_free(struct credentials *credentials)
{
	VECTOR_FOR_EACH(file, &credentials->files)
		buffer_free(&file->content);
	vector_free(&credentials->files);
	buffer_free(&credentials->fixed_headers);
}
