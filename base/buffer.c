#include "base/buffer.h"

#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

bool buffer_grow(struct buffer *buffer, size_t extra)
{
	char *data = nullptr;
	size_t capacity = MAX(buffer->size + extra + 64, buffer->capacity * 2);
	if (extra < SIZE_MAX / 4)
		data = realloc(buffer->data, capacity);
	if (!data) {
		buffer->failed = true;
		return false;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void *buffer_reset_zeroed(struct buffer *buffer, size_t count, size_t size)
{
	buffer_clear(buffer);
	size_t total_size;
	if (ckd_mul(&total_size, count, size))
		total_size = SIZE_MAX; /* which buffer_grow() refuses */
	void *items = buffer_extend(buffer, total_size);
	return items ? memset(items, 0, total_size) : nullptr;
}

char *buffer_get_string(struct buffer *buffer)
{
	char *end = buffer_reserve(buffer, 1);
	if (!end || buffer->failed)
		return nullptr;
	*end = '\0';
	return buffer->data;
}

bool buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t required_size = 1;;) {
		char *destination = buffer_reserve(buffer, required_size);
		if (!destination)
			return false;

		size_t available = buffer->capacity - buffer->size;
		va_list arguments;
		va_start(arguments, format);
		size_t size = (size_t)vsnprintf(destination, available, format, arguments);
		va_end(arguments);
		if (size < available) {
			buffer->size += size;
			return true;
		}
		required_size = size;
	}
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}
