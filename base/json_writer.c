#include "base/json_writer.h"

#include <math.h>

void json_write_escaped_key(struct buffer *out, const char *key)
{
	append_json_string(out, text_from_string(key));
	buffer_puts(out, ":");
}

ALWAYS_INLINE void end_container(struct json_writer *writer, const char *bracket)
{
	if (writer->needs_newline)
		buffer_puts(writer->out, "\n");
	buffer_puts(writer->out, bracket);
	writer->needs_newline = false;
	writer->needs_comma = true;
}

void json_end_object(struct json_writer *writer)
{
	end_container(writer, "}");
}

void json_end_array(struct json_writer *writer)
{
	end_container(writer, "]");
}

void json_write_string(struct json_writer *writer, const char *key, const char *string)
{
	json_write_text(writer, key, text_from_string(string));
}

void json_write_bool(struct json_writer *writer, const char *key, bool value)
{
	json_begin_value(writer, key);
	buffer_puts(writer->out, value ? "true" : "false");
}

void json_write_null(struct json_writer *writer, const char *key)
{
	json_begin_value(writer, key);
	buffer_puts(writer->out, "null");
}

void json_write_double(struct json_writer *writer, const char *key, double value)
{
	if (!isfinite(value)) {
		json_write_null(writer, key);
		return;
	}
	json_begin_value(writer, key);
	buffer_printf(writer->out, "%.15g", value);
}
