/* OTLP's AnyValue, built up in buffers. */
#pragma once

#include "base/text.h"

/* Each appends a whole field. */
void append_number_field(struct buffer *out, unsigned field, uint64_t value);
void append_bytes_field(struct buffer *out, unsigned field, text_t bytes);

/* Appends a label's value as the body of an AnyValue. */
void append_label_value(struct buffer *out, const struct stackpipe_profile *profile,
			const struct stackpipe_label *label);

/* Appends the AnyValue in `value` to the body of an ArrayValue, and empties it. */
void move_to_array(struct buffer *array, struct buffer *value);
/* Appends an AnyValue that holds `array`, and frees that. */
void finish_array(struct buffer *value, struct buffer *array);
