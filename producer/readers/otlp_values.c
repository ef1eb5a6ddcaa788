#include "producer/readers/otlp_values.h"

#include <stdlib.h>

#include "base/limits.h"

static constexpr int MAX_VALUE_NESTING = 32;

static struct field read_oneof(struct otlp_values *values, text_t value)
{
	struct field last = { .bytes = { value.data, 0 } };
	FOR_EACH_FIELD(field, values->reader, value)
		last = field;
	return last;
}

static text_t get_field_text(struct otlp_values *values, struct field field)
{
	return field.type == WIRE_BYTES
		       ? field.bytes
		       : reader_get_string(values->reader,
					   look_up_id(values->reader, &values->strings, field.value,
						      field.bytes.data));
}

static void append_double(struct buffer *text, uint64_t bits)
{
	double number;
	char digits[32];
	memcpy(&number, &bits, sizeof(number));
	strfromd(digits, sizeof(digits), "%.15g", number);
	buffer_printf(text, "%.*g", strtod(digits, nullptr) == number ? 15 : 17, number);
}

/* Appends a KeyValue's key, and returns its value. */
static text_t append_key(struct otlp_values *values, text_t pair)
{
	text_t key = TEXT(""), value = { pair.data, 0 };
	FOR_EACH_FIELD(field, values->reader, pair) {
		if (field.number == OTLP_ATTRIBUTE_VALUE)
			value = field.bytes;
		else if (field.value || field.bytes.size)
			key = get_field_text(values, field);
	}
	append_json_string(&values->text, key);
	buffer_puts(&values->text, ":");
	return value;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static void append_value(struct otlp_values *values, struct field value, int depth)
{
	struct buffer *text = &values->text;
	bool is_array = value.number == OTLP_ANY_ARRAY;
	/* Through string indices, a small value can expand to any amount of text. */
	if (depth > MAX_VALUE_NESTING || text->size > MAX_STRING_BYTES ||
	    values->formatted_size > MAX_INPUT_BYTES) {
		protobuf_set_error(
			values->reader, value.bytes.data,
			"an attribute is over the limit of 32 levels or of 16 MiB, or all are over 2 GiB");
	} else if (is_array || value.number == OTLP_ANY_KVLIST) {
		size_t count = 0;
		buffer_puts(text, is_array ? "[" : "{");
		FOR_EACH_FIELD(item, values->reader, value.bytes) {
			buffer_puts(text, count++ ? "," : "");
			append_value(values,
				     read_oneof(values, is_array ? item.bytes
								 : append_key(values, item.bytes)),
				     depth + 1);
		}
		buffer_puts(text, is_array ? "]" : "}");
	} else if (value.number == OTLP_ANY_STRING || value.number == OTLP_ANY_STRING_INDEX) {
		append_json_string(text, get_field_text(values, value));
	} else if (value.number == OTLP_ANY_BOOL) {
		buffer_puts(text, value.value ? "true" : "false");
	} else if (value.number == OTLP_ANY_INT) {
		append_integer(text, (int64_t)value.value);
	} else if (value.number == OTLP_ANY_DOUBLE) {
		append_double(text, value.value);
	} else if (value.number == OTLP_ANY_BYTES) {
		buffer_puts(text, depth ? "\"" : "");
		char *digits = buffer_extend(text, 2 * value.bytes.size);
		if (digits)
			hex_encode(digits, value.bytes.data, value.bytes.size);
		buffer_puts(text, depth ? "\"" : "");
	} else if (depth) {
		buffer_puts(text, "null");
	}
}

struct stackpipe_label otlp_read_value(struct otlp_values *values, text_t message)
{
	struct reader *reader = values->reader;
	struct field value = read_oneof(values, message);
	if (value.number == OTLP_ANY_INT)
		return (struct stackpipe_label){ .kind = STACKPIPE_LABEL_NUMBER,
						 .number = (int64_t)value.value };
	if (value.number == OTLP_ANY_STRING)
		return (struct stackpipe_label){ .text = reader_intern(reader, value.bytes) };
	if (value.number == OTLP_ANY_STRING_INDEX)
		return (struct stackpipe_label){ .text = look_up_id(reader, &values->strings,
								    value.value, message.data) };
	values->text.size = 0;
	append_value(values, value, 0);
	values->formatted_size += values->text.size;
	return (struct stackpipe_label){ .text = reader_intern(reader,
							       buffer_get_text(&values->text)) };
}

text_t otlp_get_array_body(struct otlp_values *values, text_t message)
{
	struct field value = read_oneof(values, message);
	return value.number == OTLP_ANY_ARRAY ? value.bytes : (text_t){ message.data, 0 };
}
