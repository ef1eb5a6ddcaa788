/* Converts OTLP's AnyValue to a label. */
#pragma once

#include "producer/readers/protobuf.h"

struct otlp_values {
	struct reader *reader;
	u32_vector strings;    /* the writer's id for each index of the string table */
	struct buffer text;    /* scratch */
	size_t formatted_size; /* the total for all values that were converted to text */
};

/* Returns a label with no key. Any value but an integer becomes text, which is JSON if it nests. */
struct stackpipe_label otlp_read_value(struct otlp_values *values, text_t message);

/* Returns the body of the ArrayValue in an AnyValue. It is empty for any other value. */
text_t otlp_get_array_body(struct otlp_values *values, text_t message);
