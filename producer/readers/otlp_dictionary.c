#include "producer/readers/otlp_dictionary.h"

#include "profile/tables.h"

text_t otlp_get_entry(struct otlp_dictionary *dictionary, int table, uint64_t index,
		      const char *position)
{
	if (index < vector_get_count(&dictionary->entries[table]))
		return dictionary->entries[table].items[index];
	if (index)
		report_invalid_index(dictionary->reader, position, index,
				     vector_get_count(&dictionary->entries[table]));
	return (text_t){ position, 0 };
}

struct otlp_attribute *otlp_get_attribute(struct otlp_dictionary *dictionary, uint64_t index,
					  const char *position)
{
	static struct otlp_attribute empty_attribute;
	otlp_get_entry(dictionary, OTLP_ATTRIBUTES, index, position);
	bool is_known = index < vector_get_count(&dictionary->attributes);
	return is_known ? &dictionary->attributes.items[index] : &empty_attribute;
}

static uint32_t get_string_id(struct otlp_dictionary *dictionary, uint64_t index, text_t message)
{
	return look_up_id(dictionary->reader, &dictionary->values.strings, index, message.data);
}

/* In the dictionary, field 1 is the key's index and field 3 the unit's. Elsewhere both are the key.
 */
static struct otlp_attribute read_attribute(struct otlp_dictionary *dictionary, text_t message,
					    bool has_unit)
{
	text_t value = { message.data, 0 };
	uint32_t key = 0, unit = 0;
	FOR_EACH_FIELD(field, dictionary->reader, message) {
		if (field.number == OTLP_ATTRIBUTE_VALUE)
			value = field.bytes;
		else if (field.number == OTLP_ATTRIBUTE_KEY && field.type == WIRE_BYTES)
			key = reader_intern(dictionary->reader, field.bytes);
		else if (field.number <= OTLP_ATTRIBUTE_UNIT && field.value)
			*(field.number == OTLP_ATTRIBUTE_UNIT && has_unit ? &unit : &key) =
				get_string_id(dictionary, field.value, message);
	}
	struct otlp_attribute attribute = { otlp_read_value(&dictionary->values, value),
					    otlp_get_array_body(&dictionary->values, value) };
	attribute.label.key = key;
	attribute.label.unit = unit;
	return attribute;
}

struct otlp_attribute otlp_read_key_value(struct otlp_dictionary *dictionary, text_t message)
{
	return read_attribute(dictionary, message, false);
}

/* Marks `attribute` as used by a location or a mapping, and returns its value. */
static text_t use_code_attribute(struct otlp_dictionary *dictionary,
				 struct otlp_attribute *attribute)
{
	attribute->is_used_by_code = true;
	return reader_get_string(dictionary->reader, attribute->label.text);
}

static uint32_t read_mapping(struct otlp_dictionary *dictionary, text_t message)
{
	uint64_t fields[OTLP_MAPPING_ATTRIBUTES] = {};
	vector_truncate(&dictionary->indices, 0);
	FOR_EACH_FIELD(field, dictionary->reader, message) {
		if (field.number == OTLP_MAPPING_ATTRIBUTES)
			append_varints(dictionary->reader, &dictionary->indices, &field);
		else if (field.number < OTLP_MAPPING_ATTRIBUTES)
			fields[field.number] = field.value;
	}
	struct stackpipe_mapping mapping = {
		fields[OTLP_MAPPING_START], fields[OTLP_MAPPING_LIMIT], fields[OTLP_MAPPING_OFFSET],
		get_string_id(dictionary, fields[OTLP_MAPPING_FILE], message)
	};
	VECTOR_FOR_EACH(index, &dictionary->indices) {
		struct otlp_attribute *attribute =
			otlp_get_attribute(dictionary, *index, message.data);
		bool is_true = TEXT_IS(use_code_attribute(dictionary, attribute), "true");
		for (size_t bit = 0; bit < ARRAY_SIZE(mapping_flag_keys); bit++)
			mapping.flags |= (uint64_t)(is_true &&
						    otlp_attribute_has_key(dictionary, attribute,
									   mapping_flag_keys[bit]))
					 << bit;
		if (text_starts_with(reader_get_string(dictionary->reader, attribute->label.key),
				     TEXT(OTLP_KEY_BUILD_ID)) &&
		    (!mapping.build_id ||
		     otlp_attribute_has_key(dictionary, attribute, OTLP_KEY_BUILD_ID "gnu")))
			mapping.build_id = attribute->label.text;
	}
	return message.size ? stackpipe_add_mapping(dictionary->reader->writer, &mapping) : 0;
}

static void read_line(struct otlp_dictionary *dictionary, text_t message)
{
	uint64_t line[LINE_COLUMN + 1], function[OTLP_FUNCTION_START_LINE + 1];
	read_scalar_fields(dictionary->reader, message, line, ARRAY_SIZE(line));
	read_scalar_fields(
		dictionary->reader,
		otlp_get_entry(dictionary, OTLP_FUNCTIONS, line[LINE_FUNCTION], message.data),
		function, ARRAY_SIZE(function));
	struct stackpipe_source_line result = {
		get_string_id(dictionary, function[OTLP_FUNCTION_NAME], message),
		get_string_id(dictionary, function[OTLP_FUNCTION_SYSTEM_NAME], message),
		get_string_id(dictionary, function[OTLP_FUNCTION_FILE], message),
		to_source_position(function[OTLP_FUNCTION_START_LINE]),
		to_source_position(line[LINE_LINE]),
		to_source_position(line[LINE_COLUMN]),
	};
	vector_push(&dictionary->lines, result);
}

static enum stackpipe_frame_type parse_frame_type(text_t name)
{
	for (uint32_t type = 1; type < STACKPIPE_FRAME_TYPE_COUNT; type++) {
		if (text_equal(name, text_from_string(frame_type_names[type])))
			return type;
	}
	return STACKPIPE_FRAME_UNKNOWN;
}

static uint32_t read_location(struct otlp_dictionary *dictionary, text_t message)
{
	struct stackpipe_location location = {};
	vector_truncate(&dictionary->indices, 0);
	vector_truncate(&dictionary->lines, 0);
	FOR_EACH_FIELD(field, dictionary->reader, message) {
		if (field.number == OTLP_LOCATION_MAPPING && field.value)
			location.mapping = look_up_id(dictionary->reader, &dictionary->mappings,
						      field.value, message.data);
		else if (field.number == OTLP_LOCATION_ADDRESS)
			location.address = field.value;
		else if (field.number == OTLP_LOCATION_LINE)
			read_line(dictionary, field.bytes);
		else if (field.number == OTLP_LOCATION_ATTRIBUTES)
			append_varints(dictionary->reader, &dictionary->indices, &field);
	}
	VECTOR_FOR_EACH(index, &dictionary->indices) {
		struct otlp_attribute *attribute =
			otlp_get_attribute(dictionary, *index, message.data);
		text_t value = use_code_attribute(dictionary, attribute);
		if (otlp_attribute_has_key(dictionary, attribute, OTLP_KEY_IS_FOLDED) &&
		    TEXT_IS(value, "true"))
			location.flags = STACKPIPE_FOLDED;
		if (otlp_attribute_has_key(dictionary, attribute, OTLP_KEY_FRAME_TYPE))
			location.type = parse_frame_type(value);
	}
	location.line_count = vector_get_count(&dictionary->lines);
	return message.size ? stackpipe_add_location(dictionary->reader->writer, &location,
						     dictionary->lines.items)
			    : 0;
}

void otlp_dictionary_read(struct otlp_dictionary *dictionary, text_t body)
{
	dictionary->values.reader = dictionary->reader;
	FOR_EACH_FIELD(field, dictionary->reader, body) {
		if (field.number <= OTLP_STACKS)
			vector_push(&dictionary->entries[field.number], field.bytes);
	}
	intern_string_table(dictionary->reader, &dictionary->entries[OTLP_STRINGS],
			    &dictionary->values.strings);
	VECTOR_FOR_EACH(message, &dictionary->entries[OTLP_ATTRIBUTES]) {
		struct otlp_attribute attribute = read_attribute(dictionary, *message, true);
		vector_push(&dictionary->attributes, attribute);
	}
	VECTOR_FOR_EACH(message, &dictionary->entries[OTLP_MAPPINGS])
		vector_push(&dictionary->mappings, read_mapping(dictionary, *message));
	VECTOR_FOR_EACH(message, &dictionary->entries[OTLP_LOCATIONS])
		vector_push(&dictionary->locations, read_location(dictionary, *message));
}

void otlp_dictionary_free(struct otlp_dictionary *dictionary)
{
	struct reader *reader = dictionary->reader;
	for (size_t i = 0; i < ARRAY_SIZE(dictionary->entries); i++)
		reader_free_vector(reader, &dictionary->entries[i]);
	reader_free_vector(reader, &dictionary->values.strings);
	reader_free_buffer(reader, &dictionary->values.text);
	reader_free_vector(reader, &dictionary->mappings);
	reader_free_vector(reader, &dictionary->locations);
	reader_free_vector(reader, &dictionary->attributes);
	reader_free_vector(reader, &dictionary->indices);
	reader_free_vector(reader, &dictionary->lines);
}

void otlp_add_labels(struct otlp_dictionary *dictionary, struct label_list *labels,
		     const struct otlp_attribute *attribute)
{
	if (!attribute->array.size)
		label_list_add(dictionary->reader, labels, attribute->label);
	FOR_EACH_FIELD(item, dictionary->reader, attribute->array) {
		struct stackpipe_label label = otlp_read_value(&dictionary->values, item.bytes);
		label.key = attribute->label.key;
		label.unit = attribute->label.unit;
		label_list_add(dictionary->reader, labels, label);
	}
}
