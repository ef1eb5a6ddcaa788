/* A writer that fills a buffer, for normalizing in process. */
#include <stdlib.h>

#include "base/limits.h"
#include "producer/client/writer.h"

struct memory_writer {
	struct stackpipe_writer writer;
	struct buffer bytes;
};

static struct memory_writer *get_memory_writer(const struct stackpipe_writer *writer)
{
	return container_of(writer, struct memory_writer, writer);
}

static int grow_buffer(struct part_writer *parts, size_t required_size)
{
	struct buffer *bytes = &container_of(parts, struct memory_writer, writer.parts)->bytes;
	size_t used_size = part_get_size(parts);
	if (used_size + required_size > MAX_RAW_BYTES)
		return -EMSGSIZE;

	bytes->size = 0;
	if (!buffer_reserve(bytes, used_size + required_size))
		return -ENOMEM;
	part_set_memory(parts, bytes->data, used_size, MIN(bytes->capacity, MAX_RAW_BYTES));
	return 0;
}

static int finish_profile(struct stackpipe_writer *writer)
{
	int err = writer->parts.code;
	get_memory_writer(writer)->bytes.size = err ? 0 : part_seal(&writer->parts, PART_LAST);
	writer_reset(writer);
	return err;
}

struct stackpipe_writer *stackpipe_writer_new(void)
{
	struct memory_writer *memory = calloc(1, sizeof(*memory));
	if (!memory)
		return nullptr;
	memory->writer.parts.refill = grow_buffer;
	memory->writer.finish = finish_profile;
	writer_reset(&memory->writer);
	return &memory->writer;
}

const void *stackpipe_writer_bytes(const struct stackpipe_writer *writer, size_t *size)
{
	*size = writer ? get_memory_writer(writer)->bytes.size : 0;
	return writer ? get_memory_writer(writer)->bytes.data : nullptr;
}

void stackpipe_writer_free(struct stackpipe_writer *writer)
{
	if (!writer)
		return;
	writer_release(writer);
	buffer_free(&get_memory_writer(writer)->bytes);
	free(get_memory_writer(writer));
}
