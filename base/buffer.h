/*
 * A growable byte array. A zeroed buffer is empty. A failed allocation sets `failed` until the next
 * clear, so a sequence of appends needs only one check. Use base/vector.h for other types.
 */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/util.h"

struct buffer {
	char *data;
	size_t size, capacity;
	bool failed;
};

bool buffer_grow(struct buffer *buffer, size_t extra);

/* Returns a pointer to `size` writable bytes at the end, or nullptr. The size is unchanged. */
static inline void *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (unlikely(size >= buffer->capacity - buffer->size) && !buffer_grow(buffer, size))
		return nullptr;
	return buffer->data + buffer->size;
}

/* Returns `size` new bytes at the end, not initialized, or nullptr. */
static inline void *buffer_extend(struct buffer *buffer, size_t size)
{
	void *destination = buffer_reserve(buffer, size);
	if (likely(destination))
		buffer->size += size;
	return destination;
}

static inline bool buffer_append(struct buffer *buffer, const void *data, size_t size)
{
	void *destination = buffer_extend(buffer, size);
	if (likely(destination && size))
		memcpy(destination, data, size);
	return destination;
}

static inline bool buffer_append_u32(struct buffer *buffer, uint32_t value)
{
	return buffer_append(buffer, &value, sizeof(value));
}

static inline bool buffer_puts(struct buffer *buffer, const char *string)
{
	return buffer_append(buffer, string, strlen(string));
}

/* Extends the content to `end`, which lies in the reserved capacity. */
static inline void buffer_commit(struct buffer *buffer, const char *end)
{
	buffer->size = (size_t)(end - buffer->data);
}

/* Keeps the memory, so that the next use takes no page faults. */
static inline void buffer_clear(struct buffer *buffer)
{
	buffer->size = 0;
	buffer->failed = false;
}

/* Moves the memory out, and leaves the buffer empty. */
static inline struct buffer buffer_take(struct buffer *buffer)
{
	struct buffer moved = *buffer;
	*buffer = (struct buffer){};
	return moved;
}

/* Replaces the content with `count` zeroed items and returns them, or nullptr. */
void *buffer_reset_zeroed(struct buffer *buffer, size_t count, size_t size);

/* Returns the content as a C string, or nullptr if any append failed. */
char *buffer_get_string(struct buffer *buffer);

PRINTF(2) bool buffer_printf(struct buffer *buffer, const char *format, ...);

void buffer_free(struct buffer *buffer);
