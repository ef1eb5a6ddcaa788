/* Reads protobuf one field at a time. The first error is recorded with its byte offset. */
#pragma once

#include "producer/readers/reader_state.h"
#include "profile/proto/fields.h"

struct field {
	uint32_t number;
	enum wire_type type;
	uint64_t value; /* 0 for WIRE_BYTES */
	text_t bytes;	/* empty for the other wire types */
};

typedef VECTOR(uint64_t) varint_vector;
typedef VECTOR(text_t) message_vector;
typedef VECTOR(struct stackpipe_source_line) source_line_vector;

/* Records -EINVAL for the byte of the input at `position`. */
PRINTF(3)
void protobuf_set_error(struct reader *reader, const char *position, const char *format, ...);

ALWAYS_INLINE bool take_varint(text_t *rest, uint64_t *value)
{
	if (likely(rest->size && (uint8_t)rest->data[0] < 0x80)) {
		*value = (uint8_t)rest->data[0];
		*rest = text_skip(*rest, 1);
		return true;
	}
	*value = 0;
	for (size_t i = 0; i < rest->size && i < 10; i++) {
		uint8_t byte = (uint8_t)rest->data[i];
		*value |= (uint64_t)(byte & 0x7f) << 7 * i;
		if (byte < 0x80) {
			*rest = text_skip(*rest, i + 1);
			return true;
		}
	}
	return false;
}

/* Returns false if `rest` does not start with a complete field. */
ALWAYS_INLINE bool take_field(text_t *rest, struct field *field)
{
	uint64_t tag, size = 0;
	if (!take_varint(rest, &tag) || tag < 8 || tag > UINT32_MAX)
		return false;
	*field = (struct field){
		(uint32_t)(tag >> 3), (enum wire_type)(tag & 7), 0, { rest->data, 0 }
	};
	if (field->type == WIRE_VARINT)
		return take_varint(rest, &field->value);
	if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
		size = field->type == WIRE_FIXED64 ? 8 : 4;
	else if (field->type != WIRE_BYTES || !take_varint(rest, &size))
		return false;
	if (size > rest->size)
		return false;

	if (field->type == WIRE_BYTES)
		field->bytes = (text_t){ rest->data, size };
	else
		memcpy(&field->value, rest->data, size);
	*rest = text_skip(*rest, size);
	return true;
}

/* Returns false at the end of the message, and after any error of the reader. */
ALWAYS_INLINE bool read_next_field(struct reader *reader, text_t *rest, struct field *field)
{
	const char *position = rest->data;
	if (!rest->size || unlikely(reader->result.error.code))
		return false;
	if (likely(take_field(rest, field)))
		return true;
	protobuf_set_error(reader, position, "the protobuf is damaged");
	return false;
}

#define FOR_EACH_FIELD(name, reader, message)                                                      \
	for (struct field name, name##_rest = { .bytes = (message) };                              \
	     read_next_field(reader, &name##_rest.bytes, &(name));)

/* Appends the values of a repeated varint field, which may be packed or not. */
ALWAYS_INLINE void append_varints(struct reader *reader, varint_vector *values,
				  const struct field *field)
{
	uint64_t *value = buffer_reserve(&values->bytes, (field->bytes.size + 1) * sizeof(*value));
	if (!value) {
		reader_set_no_memory(reader);
		return;
	}
	if (field->type != WIRE_BYTES)
		*value++ = field->value;

	/* Ids take one byte or two at random, so this loop does not branch on a varint's end. */
	const char *cursor = field->bytes.data, *end = cursor + field->bytes.size;
	uint64_t bits = 0, shift = 0;
	for (; cursor < end && likely(shift < 64); cursor++) {
		uint64_t continuation_mask = (uint64_t)((int64_t)(int8_t)*cursor >> 7);
		*value = bits |= (uint64_t)(*cursor & 0x7f) << shift;
		value += !continuation_mask;
		bits &= continuation_mask;
		shift = (shift + 7) & continuation_mask;
	}
	if (unlikely(shift))
		protobuf_set_error(reader, cursor - shift / 7, "a varint is truncated");
	else
		buffer_commit(&values->bytes, (char *)value);
}

/* Stores the scalar fields of `message` by field number. Absent fields are 0. */
void read_scalar_fields(struct reader *reader, text_t message, uint64_t *values, size_t count);

/* Interns a file's string table, and appends the id of each string to `ids`. */
void intern_string_table(struct reader *reader, const message_vector *table, u32_vector *ids);

/* Reads a ValueType, which both formats share. `strings` holds the ids of the string table. */
struct stackpipe_value_type read_value_type(struct reader *reader, const u32_vector *strings,
					    text_t message);

void report_invalid_index(struct reader *reader, const char *position, uint64_t index,
			  uint32_t count);

/* Returns `ids[index]`. An index out of range records an error at `position`, and returns 0. */
static inline uint32_t look_up_id(struct reader *reader, const u32_vector *ids, uint64_t index,
				  const char *position)
{
	if (likely(index < vector_get_count(ids)))
		return ids->items[index];
	report_invalid_index(reader, position, index, vector_get_count(ids));
	return 0;
}

/* Converts a line or column number. A negative or oversized one is unknown. */
static inline uint32_t to_source_position(uint64_t value)
{
	return value <= UINT32_MAX ? (uint32_t)value : 0;
}

/*
 * Neither format has a magic number, so this reads the whole file and returns a FIELD_BIT() for
 * each top-level field. It returns 0 if the file is not protobuf, and after an error.
 */
uint32_t scan_top_level_fields(struct reader *reader);

#define FIELD_BIT(number, type) (UINT32_C(1) << ((number) + ((type) == WIRE_BYTES ? 0u : 16u)))
