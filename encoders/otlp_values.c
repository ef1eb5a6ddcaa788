#include "encoders/otlp_values.h"

#include "encoders/wire.h"
#include "profile/tables.h"

void append_number_field(struct buffer *out, unsigned field, uint64_t value)
{
	char *cursor = buffer_reserve(out, MAX_FIELD_SIZE);
	if (cursor)
		buffer_commit(out, put_tagged(cursor, field, WIRE_VARINT, value));
}

void append_bytes_field(struct buffer *out, unsigned field, text_t bytes)
{
	char *cursor = buffer_reserve(out, MAX_FIELD_SIZE + bytes.size);
	if (cursor)
		buffer_commit(out, put_bytes(cursor, field, bytes));
}

void append_label_value(struct buffer *out, const struct stackpipe_profile *profile,
			const struct stackpipe_label *label)
{
	if (label->kind == STACKPIPE_LABEL_NUMBER)
		append_number_field(out, OTLP_ANY_INT, (uint64_t)label->number);
	else
		append_bytes_field(out, OTLP_ANY_STRING, profile_get_text(profile, label->text));
}

void move_to_array(struct buffer *array, struct buffer *value)
{
	append_bytes_field(array, OTLP_ARRAY_VALUE, buffer_get_text(value));
	value->size = 0;
}

void finish_array(struct buffer *value, struct buffer *array)
{
	append_bytes_field(value, OTLP_ANY_ARRAY, buffer_get_text(array));
	value->failed |= array->failed;
	buffer_free(array);
}
