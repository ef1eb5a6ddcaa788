/* The bytes of a file or pipe: decompressed, and converted to UTF-8 after a UTF-16 byte-order mark.
 */
#pragma once

#include "base/decompressor.h"

struct input {
	struct buffer data; /* the bytes read so far; a reader may remove a prefix */
	bool at_end;
	int64_t modified_nanos; /* 0 for a pipe */

	int fd;
	size_t file_size; /* 0 for a pipe */
	uint64_t file_offset;
	struct decompressor decompressor; /* its `format` is nullptr for an uncompressed file */
	struct buffer compressed;
	size_t compressed_offset; /* of the first byte not yet decompressed */
	struct error *error;
};

/* `input` starts zeroed, and reuses its memory for each file. The path "-" is stdin. */
[[nodiscard]] int input_open(struct input *input, const char *path, struct error *error);
/* Copies `content`, which is not decompressed. */
[[nodiscard]] int input_open_memory(struct input *input, text_t content, struct error *error);
void input_close(struct input *input);
void input_free(struct input *input);

/* Reads until `data` has at least `size` bytes, or the input ends. */
[[nodiscard]] int input_fill(struct input *input, size_t size);

/* Reads to the end. More than MAX_INPUT_BYTES is an error. */
[[nodiscard]] int input_read_all(struct input *input);
