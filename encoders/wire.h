/*
 * Protobuf fields, written forward into capacity that the caller has reserved. Each function
 * returns the end of what it wrote. Field numbers are below 16, so a tag is one byte.
 */
#pragma once

#include <protobuf-c/protobuf-c.h>
#include <stackpipe/encoder.h>

#include "base/text.h"
#include "profile/proto/fields.h"

/* The maximum size of a tagged number, or of the tag and length of any other field. */
static constexpr size_t MAX_FIELD_SIZE = 11;

ALWAYS_INLINE uint32_t varint_get_size(uint64_t value)
{
	return (uint32_t)(70 - __builtin_clzll(value | 1)) * 37 >> 8; /* bits / 7, rounded up */
}

ALWAYS_INLINE char *put_varint(char *cursor, uint64_t value)
{
	/* Ids take one byte or two at random, so that choice is made without a branch. */
	if (likely(value < 1 << 14)) {
		unsigned more = value >= 0x80;
		cursor[0] = (char)(value | more << 7);
		cursor[more] = (char)(value >> 7 * more);
		return cursor + 1 + more;
	}
	for (; value >= 0x80; value >>= 7)
		*cursor++ = (char)(value | 0x80);
	*cursor = (char)value;
	return cursor + 1;
}

ALWAYS_INLINE char *put_tagged(char *cursor, unsigned field, enum wire_type type, uint64_t varint)
{
	*cursor = (char)(field << 3 | type);
	return put_varint(cursor + 1, varint);
}

/* Omits a zero. */
ALWAYS_INLINE char *put_number(char *cursor, unsigned field, uint64_t value)
{
	return value ? put_tagged(cursor, field, WIRE_VARINT, value) : cursor;
}

ALWAYS_INLINE char *put_length(char *cursor, unsigned field, size_t size)
{
	return put_tagged(cursor, field, WIRE_BYTES, size);
}

ALWAYS_INLINE char *put_bytes(char *cursor, unsigned field, text_t bytes)
{
	return mempcpy(put_length(cursor, field, bytes.size), bytes.data, bytes.size);
}

/* Starts a message or a packed field whose size is not known yet, and returns its body. */
ALWAYS_INLINE char *open_field(char *cursor, unsigned field)
{
	return put_length(cursor, field, 0);
}

/* Most bodies fit the one byte left for their length. A longer one is moved. */
ALWAYS_INLINE char *close_field(char *body, char *end)
{
	size_t size = (size_t)(end - body);
	if (unlikely(size >= 0x80))
		end = (char *)memmove(body + varint_get_size(size) - 1, body, size) + size;
	put_varint(body - 1, size);
	return end;
}

ALWAYS_INLINE char *put_line(char *cursor, unsigned field, uint32_t function, uint64_t line,
			     uint32_t column)
{
	char *body = open_field(cursor, field);
	cursor = put_number(body, LINE_FUNCTION, function);
	cursor = put_number(cursor, LINE_LINE, line);
	return close_field(body, put_number(cursor, LINE_COLUMN, column));
}

static constexpr size_t LINE_MAX_SIZE = 4 * MAX_FIELD_SIZE;

static inline char *output_get_end(const struct stackpipe_output *output)
{
	return output->data + output->size;
}

static inline void output_commit(struct stackpipe_output *output, const char *end)
{
	output->size = (size_t)(end - output->data);
}

static inline int output_write_message(struct stackpipe_output *output,
				       const ProtobufCMessage *message)
{
	int err = stackpipe_reserve(output, protobuf_c_message_get_packed_size(message));
	if (!err)
		output->size += protobuf_c_message_pack(message, (uint8_t *)output_get_end(output));
	return err;
}

static inline void append_message(struct buffer *buffer, const ProtobufCMessage *message)
{
	uint8_t *destination = buffer_extend(buffer, protobuf_c_message_get_packed_size(message));
	if (destination)
		protobuf_c_message_pack(message, destination);
}
