#include "producer/readers/input.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/limits.h"

static constexpr size_t CHUNK_SIZE = 128 * KIB;
static constexpr size_t PADDING_SIZE = 256; /* that the JSON parser appends */

/* Returns the number of bytes appended to `destination`, 0 at the end, or a negative errno. */
static ssize_t read_chunk(struct input *input, struct buffer *destination)
{
	char *chunk = buffer_reserve(destination, CHUNK_SIZE);
	if (!chunk)
		return error_set_no_memory(input->error);
	ssize_t size = read(input->fd, chunk, CHUNK_SIZE);
	if (size < 0)
		return error_set(input->error, errno, "%s", strerror(errno));
	destination->size += (size_t)size;
	input->file_offset += (uint64_t)size;
	return size;
}

/* Like read_chunk(), and appends to `input->data`. */
static ssize_t decompress_chunk(struct input *input)
{
	struct decompressor *decompressor = &input->decompressor;
	char *chunk = buffer_reserve(&input->data, CHUNK_SIZE);
	if (!chunk)
		return error_set_no_memory(input->error);

	for (;;) {
		text_t pending =
			text_skip(buffer_get_text(&input->compressed), input->compressed_offset);
		ssize_t size = decompressor_read(decompressor, &pending, chunk, CHUNK_SIZE);
		input->compressed_offset = input->compressed.size - pending.size;
		if (size < 0)
			return error_set(input->error, EINVAL,
					 "near byte %llu: the %s data is damaged: %s",
					 (unsigned long long)(input->file_offset - pending.size),
					 decompressor->format->name, decompressor->cause);
		input->data.size += (size_t)size;
		if (size)
			return size;
		if (pending.size)
			continue;

		input->compressed.size = input->compressed_offset = 0;
		size = read_chunk(input, &input->compressed);
		if (!size && !decompressor->is_complete)
			return error_set(input->error, EINVAL,
					 "byte %llu: the %s data ends early: the file is truncated",
					 (unsigned long long)input->file_offset,
					 decompressor->format->name);
		if (size <= 0)
			return size;
	}
}

int input_fill(struct input *input, size_t size)
{
	while (input->data.size < size && !input->at_end) {
		ssize_t result = input->decompressor.format ? decompress_chunk(input)
							    : read_chunk(input, &input->data);
		if (result < 0)
			return (int)result;
		input->at_end = !result;
	}
	return 0;
}

/* Returns a hint for the size of the content, or 0. */
static size_t estimate_content_size(const struct input *input)
{
	if (!input->decompressor.format)
		return input->file_size;
	/* gzip ends with the size of its last member, modulo 2^32, unless it is truncated. */
	uint32_t size = 0;
	if (strcmp(input->decompressor.format->name, "gzip") != 0 ||
	    input->file_size < sizeof(size) ||
	    pread(input->fd, &size, sizeof(size), (off_t)(input->file_size - sizeof(size))) < 0)
		return 0;
	return MIN(le32toh(size), MIN(input->file_size * 64, MAX_INPUT_BYTES / 8));
}

int input_read_all(struct input *input)
{
	size_t expected_size = input->at_end ? 0 : estimate_content_size(input);
	if (expected_size <= MAX_INPUT_BYTES) {
		if (expected_size > input->data.size &&
		    !buffer_reserve(&input->data,
				    expected_size - input->data.size + CHUNK_SIZE + PADDING_SIZE))
			return error_set_no_memory(input->error);
		int err = input_fill(input, MAX_INPUT_BYTES + 1);
		if (err || input->data.size <= MAX_INPUT_BYTES)
			return err;
	}
	return error_set(input->error, E2BIG, "the %sfile is over the limit of 2 GiB",
			 input->decompressor.format ? "decompressed " : "");
}

static int convert_utf16(struct input *input)
{
	int err = input_read_all(input);
	if (err)
		return err;

	struct buffer utf8 = {};
	char *source = input->data.data;
	size_t remaining_size = input->data.size, capacity = remaining_size / 2 * 3;
	char *destination = buffer_reserve(&utf8, capacity);
	if (!destination)
		return error_set_no_memory(input->error);
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool is_open = (intptr_t)converter != -1;
	if (!is_open)
		err = error_set(input->error, errno, "cannot convert UTF-16: %s", strerror(errno));
	else if (iconv(converter, &source, &remaining_size, &destination, &capacity) == (size_t)-1)
		err = error_set(input->error, EINVAL,
				"byte %zu: the UTF-16 is invalid or truncated",
				input->data.size - remaining_size);
	else
		buffer_commit(&utf8, destination);
	if (is_open)
		iconv_close(converter);
	buffer_free(&input->data);
	input->data = utf8;
	return err;
}

static int handle_byte_order_mark(struct input *input)
{
	text_t prefix = buffer_get_text(&input->data), content = text_strip_bom(prefix);
	if (text_starts_with(prefix, TEXT("\xff\xfe")) ||
	    text_starts_with(prefix, TEXT("\xfe\xff")))
		return convert_utf16(input);
	if (content.size < prefix.size) {
		input->data.size = content.size;
		memmove(input->data.data, content.data, content.size);
	}
	return 0;
}

static int start_decompression(struct input *input)
{
	text_t prefix = buffer_get_text(&input->data);
	const struct compression_format *format = compression_detect_format(prefix);
	if (!format)
		return 0;
	int err = decompressor_open(&input->decompressor, format, input->error);
	if (err)
		return err;
	if (!buffer_append_text(&input->compressed, prefix))
		return error_set_no_memory(input->error);
	input->data.size = 0;
	input->at_end = false;
	return input_fill(input, COMPRESSION_MAGIC_SIZE);
}

static void reset_input(struct input *input, struct error *error)
{
	*input = (struct input){
		.data = input->data, .fd = -1, .compressed = input->compressed, .error = error
	};
	buffer_clear(&input->data);
	buffer_clear(&input->compressed);
}

int input_open_memory(struct input *input, text_t content, struct error *error)
{
	reset_input(input, error);
	input->at_end = true;
	if (!buffer_reserve(&input->data, content.size + PADDING_SIZE))
		return error_set_no_memory(error);
	buffer_append_text(&input->data, content);
	return handle_byte_order_mark(input);
}

int input_open(struct input *input, const char *path, struct error *error)
{
	reset_input(input, error);
	input->fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	if (input->fd < 0 || fstat(input->fd, &status))
		return error_set(error, errno, "%s", strerror(errno));
	if (S_ISREG(status.st_mode)) {
		input->file_size = (size_t)status.st_size;
		input->modified_nanos = MAX(timespec_to_nanos(status.st_mtim), 0);
	}

	int err = input_fill(input, COMPRESSION_MAGIC_SIZE);
	if (!err)
		err = start_decompression(input);
	return err ? err : handle_byte_order_mark(input);
}

void input_close(struct input *input)
{
	close_fd(&input->fd);
	decompressor_close(&input->decompressor);
}

void input_free(struct input *input)
{
	buffer_free(&input->data);
	buffer_free(&input->compressed);
}
