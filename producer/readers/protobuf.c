#include "producer/readers/protobuf.h"

#include <stdio.h>

void protobuf_set_error(struct reader *reader, const char *position, const char *format, ...)
{
	char cause[ERROR_MESSAGE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	error_record(&reader->result.error, EINVAL, "byte %zu%s: %s",
		     (size_t)(position - reader->input.data.data),
		     reader->input.decompressor.format ? ", decompressed" : "", cause);
}

void report_invalid_index(struct reader *reader, const char *position, uint64_t index,
			  uint32_t count)
{
	protobuf_set_error(reader, position, "index %llu is past the end of a table of size %u",
			   (unsigned long long)index, count);
}

void read_scalar_fields(struct reader *reader, text_t message, uint64_t *values, size_t count)
{
	memset(values, 0, count * sizeof(*values));
	FOR_EACH_FIELD(field, reader, message) {
		if (field.number < count)
			values[field.number] = field.value;
	}
}

struct stackpipe_value_type read_value_type(struct reader *reader, const u32_vector *strings,
					    text_t message)
{
	uint64_t fields[VALUE_TYPE_UNIT + 1];
	read_scalar_fields(reader, message, fields, ARRAY_SIZE(fields));
	return (struct stackpipe_value_type){
		look_up_id(reader, strings, fields[VALUE_TYPE_TYPE], message.data),
		look_up_id(reader, strings, fields[VALUE_TYPE_UNIT], message.data)
	};
}

void intern_string_table(struct reader *reader, const message_vector *table, u32_vector *ids)
{
	VECTOR_FOR_EACH(text, table)
		vector_push(ids, reader_intern(reader, *text));
	if (vector_has_failed(table) || vector_has_failed(ids))
		reader_set_no_memory(reader);
}

uint32_t scan_top_level_fields(struct reader *reader)
{
	if (reader->result.error.code || input_read_all(&reader->input))
		return 0;

	struct field field = {};
	uint32_t field_bits = 0;
	size_t count = 0;
	for (text_t rest = buffer_get_text(&reader->input.data); rest.size; count++) {
		const char *position = rest.data;
		bool is_complete = take_field(&rest, &field);
		bool is_plausible = field.number <= PPROF_DOC_URL &&
				    (field.type == WIRE_BYTES || field.type == WIRE_VARINT);
		/* Both formats usually start with field 1 or 2, so such a file may be truncated. */
		bool is_usual_tag = *position == '\n' || *position == '\x12';
		if (count < 3 && (!is_plausible || (!is_complete && !is_usual_tag)))
			return 0;
		if (!is_complete) {
			protobuf_set_error(reader, position,
					   "the protobuf is truncated or damaged");
			return 0;
		}
		field_bits |= FIELD_BIT(is_plausible ? field.number : 0, field.type);
	}
	return field_bits;
}
