/* The protobuf envelopes around profiles, which the receiver takes apart and reassembles. */
#pragma once

#include "producer/readers/protobuf.h"

static inline bool wire_take_bytes(text_t *rest, uint32_t number, text_t *bytes,
				   struct error *error)
{
	for (struct field field; rest->size && !error->code;) {
		if (!take_field(rest, &field)) {
			error_record(error, EINVAL,
				     "the request's protobuf is truncated or damaged");
		} else if (field.number == number && field.type == WIRE_BYTES) {
			*bytes = field.bytes;
			return true;
		}
	}
	return false;
}

/* Loops over the length-delimited fields with `number`, until `error` is set. */
#define WIRE_FOR_EACH(name, message, number, error)                                                \
	for (text_t name, name##_rest = (message);                                                 \
	     wire_take_bytes(&name##_rest, number, &(name), error);)

/* Returns the last length-delimited field with `number`, or an empty text. */
static inline text_t wire_find_bytes(text_t message, uint32_t number, struct error *error)
{
	text_t last = TEXT("");
	WIRE_FOR_EACH(bytes, message, number, error)
	last = bytes;
	return last;
}

/* Returns the last scalar field with `number`, or 0. */
static inline uint64_t wire_find_scalar(text_t message, uint32_t number)
{
	uint64_t last = 0;
	for (struct field field; take_field(&message, &field);)
		last = field.number == number ? field.value : last;
	return last;
}

static inline void wire_append_varint(struct buffer *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_append(out, &(uint8_t){ (uint8_t)(value | 0x80) }, 1);
	buffer_append(out, &(uint8_t){ (uint8_t)value }, 1);
}

static inline void wire_append_bytes(struct buffer *out, uint32_t number, text_t bytes)
{
	wire_append_varint(out, number << 3 | WIRE_BYTES);
	wire_append_varint(out, bytes.size);
	buffer_append_text(out, bytes);
}
