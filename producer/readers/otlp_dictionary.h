/* The ProfilesDictionary of an OTLP file, and the attribute values that refer to it. */
#pragma once

#include "producer/readers/otlp_values.h"

struct otlp_attribute {
	struct stackpipe_label label;
	text_t array;	      /* the body of its ArrayValue, if it is an array */
	bool is_used_by_code; /* by a location or a mapping */
	bool is_used_by_profile;
};

struct otlp_dictionary {
	struct reader *reader;
	message_vector entries[OTLP_STACKS + 1]; /* by field number */
	struct otlp_values values;
	u32_vector mappings, locations; /* the writer's id for each index */
	VECTOR(struct otlp_attribute) attributes;
	varint_vector indices;	  /* scratch */
	source_line_vector lines; /* scratch */
};

/* Reads the tables, and writes the strings, mappings and locations. */
void otlp_dictionary_read(struct otlp_dictionary *dictionary, text_t body);
void otlp_dictionary_free(struct otlp_dictionary *dictionary);

/* An `index` out of range records an error at `position`, and gives an empty entry. */
text_t otlp_get_entry(struct otlp_dictionary *dictionary, int table, uint64_t index,
		      const char *position);
struct otlp_attribute *otlp_get_attribute(struct otlp_dictionary *dictionary, uint64_t index,
					  const char *position);

/* Reads a KeyValue of a resource or a scope. */
struct otlp_attribute otlp_read_key_value(struct otlp_dictionary *dictionary, text_t message);

/* Adds a sample's attribute to `labels`. An array adds one label for each element. */
void otlp_add_labels(struct otlp_dictionary *dictionary, struct label_list *labels,
		     const struct otlp_attribute *attribute);

static inline bool otlp_attribute_has_key(const struct otlp_dictionary *dictionary,
					  const struct otlp_attribute *attribute, const char *key)
{
	return text_equal(reader_get_string(dictionary->reader, attribute->label.key),
			  text_from_string(key));
}

/* A file does not state its version, and earlier versions gave field numbers other meanings. */
static inline void report_old_layout(struct reader *reader, text_t message)
{
	protobuf_set_error(
		reader, message.data,
		"this is an OTLP layout from before version 1.10, which is not supported");
}
