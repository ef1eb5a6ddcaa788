#include "compaction/otlp_copy.h"

#include "encoders/wire.h"
#include "producer/readers/protobuf.h"

/* The types up to OTLP_STACKS are the entries of the dictionary's tables. */
enum message_type : uint8_t {
	MESSAGE_RESOURCE_PROFILES = OTLP_STACKS + 1,
	MESSAGE_SCOPE_PROFILES,
	MESSAGE_PROFILE,
	MESSAGE_VALUE_TYPE,
	MESSAGE_SAMPLE,
	MESSAGE_LINE,
	MESSAGE_TYPE_COUNT,
};

/*
 * For each field, the table that it indexes or the type of the message that it holds. Any other
 * field is copied unchanged. No type refers to itself, even indirectly, which bounds the recursion.
 */
static const uint8_t field_types[MESSAGE_TYPE_COUNT][OTLP_PROFILE_ATTRIBUTES + 1] = {
	[OTLP_MAPPINGS] = { [OTLP_MAPPING_FILE] = OTLP_STRINGS,
			    [OTLP_MAPPING_ATTRIBUTES] = OTLP_ATTRIBUTES },
	[OTLP_LOCATIONS] = { [OTLP_LOCATION_MAPPING] = OTLP_MAPPINGS,
			     [OTLP_LOCATION_LINE] = MESSAGE_LINE,
			     [OTLP_LOCATION_ATTRIBUTES] = OTLP_ATTRIBUTES },
	[OTLP_FUNCTIONS] = { [OTLP_FUNCTION_NAME] = OTLP_STRINGS,
			     [OTLP_FUNCTION_SYSTEM_NAME] = OTLP_STRINGS,
			     [OTLP_FUNCTION_FILE] = OTLP_STRINGS },
	[OTLP_ATTRIBUTES] = { [OTLP_ATTRIBUTE_KEY] = OTLP_STRINGS,
			      [OTLP_ATTRIBUTE_UNIT] = OTLP_STRINGS },
	[OTLP_STACKS] = { [OTLP_STACK_LOCATIONS] = OTLP_LOCATIONS },
	[MESSAGE_RESOURCE_PROFILES] = { [OTLP_SCOPE_PROFILES] = MESSAGE_SCOPE_PROFILES },
	[MESSAGE_SCOPE_PROFILES] = { [OTLP_PROFILES] = MESSAGE_PROFILE },
	[MESSAGE_PROFILE] = { [OTLP_PROFILE_SAMPLE_TYPE] = MESSAGE_VALUE_TYPE,
			      [OTLP_PROFILE_SAMPLE] = MESSAGE_SAMPLE,
			      [OTLP_PROFILE_PERIOD_TYPE] = MESSAGE_VALUE_TYPE,
			      [OTLP_PROFILE_ATTRIBUTES] = OTLP_ATTRIBUTES },
	[MESSAGE_VALUE_TYPE] = { [VALUE_TYPE_TYPE] = OTLP_STRINGS,
				 [VALUE_TYPE_UNIT] = OTLP_STRINGS },
	[MESSAGE_SAMPLE] = { [OTLP_SAMPLE_STACK] = OTLP_STACKS,
			     [OTLP_SAMPLE_ATTRIBUTES] = OTLP_ATTRIBUTES,
			     [OTLP_SAMPLE_LINK] = OTLP_LINKS },
	[MESSAGE_LINE] = { [LINE_FUNCTION] = OTLP_FUNCTIONS },
};

static constexpr size_t MAX_INDEX_SIZE = 5; /* of a 32-bit varint */

#define FOR_EACH_TABLE(table)                                                                      \
	for (unsigned table = OTLP_MAPPINGS; (table) <= OTLP_STACKS; (table)++)

struct copy {
	struct otlp_destination *destination;
	struct otlp_source *source;
	bool is_damaged;
};

static bool index_dictionary(struct otlp_source *source, text_t dictionary)
{
	for (struct field field; dictionary.size;) {
		if (!take_field(&dictionary, &field))
			return false;
		if (field.number <= OTLP_STACKS)
			vector_push(&source->tables[field.number],
				    (struct otlp_source_entry){ field.bytes });
	}
	return true;
}

int otlp_source_open(struct otlp_source *source, text_t message)
{
	vector_clear(&source->resources);
	FOR_EACH_TABLE(table)
	vector_clear(&source->tables[table]);
	source->generation = 0;
	for (struct field field; message.size;) {
		if (!take_field(&message, &field) ||
		    (field.number == OTLP_DICTIONARY && !index_dictionary(source, field.bytes)))
			return -EBADMSG;
		if (field.number == OTLP_RESOURCE_PROFILES)
			vector_push(&source->resources, field.bytes);
	}
	bool has_failed = vector_has_failed(&source->resources);
	FOR_EACH_TABLE(table)
	has_failed |= vector_has_failed(&source->tables[table]);
	return has_failed ? -ENOMEM : 0;
}

void otlp_source_free(struct otlp_source *source)
{
	vector_free(&source->resources);
	FOR_EACH_TABLE(table)
	vector_free(&source->tables[table]);
}

int otlp_destination_reset(struct otlp_destination *destination)
{
	buffer_clear(&destination->message);
	FOR_EACH_TABLE(table)
	{
		buffer_clear(&destination->scratch[table]);
		if (!blob_set_reset(&destination->tables[table]))
			return -ENOMEM;
	}
	return 0;
}

void otlp_destination_free(struct otlp_destination *destination)
{
	buffer_free(&destination->message);
	FOR_EACH_TABLE(table)
	{
		buffer_free(&destination->scratch[table]);
		blob_set_free(&destination->tables[table]);
	}
}

// NOLINTBEGIN(misc-no-recursion): `field_types` bounds the depth
static void copy_fields(struct copy *copy, struct buffer *output, unsigned type, text_t message);

static uint32_t copy_entry(struct copy *copy, unsigned table, struct otlp_source_entry *entry)
{
	text_t bytes = entry->bytes;
	if (table != OTLP_STRINGS) {
		struct buffer *scratch = &copy->destination->scratch[table];
		scratch->size = 0;
		copy_fields(copy, scratch, table, bytes);
		bytes = buffer_get_text(scratch);
	}
	entry->generation = copy->source->generation;
	return entry->destination_index = blob_intern(&copy->destination->tables[table], bytes);
}

static inline uint32_t translate_index(struct copy *copy, unsigned table, uint64_t index)
{
	if (unlikely(index >= vector_get_count(&copy->source->tables[table]))) {
		copy->is_damaged |= index != 0;
		return 0;
	}
	struct otlp_source_entry *entry = &copy->source->tables[table].items[index];
	return likely(entry->generation == copy->source->generation)
		       ? entry->destination_index
		       : copy_entry(copy, table, entry);
}

/* `output` does not move meanwhile, because the entries of `table` have their own scratch buffer.
 */
static void copy_indices(struct copy *copy, struct buffer *output, unsigned table,
			 struct field field)
{
	char *cursor = buffer_reserve(output, MAX_FIELD_SIZE + field.bytes.size * MAX_INDEX_SIZE);
	if (!cursor)
		return;
	if (field.type != WIRE_BYTES) {
		buffer_commit(output, put_number(cursor, field.number,
						 translate_index(copy, table, field.value)));
		return;
	}
	char *body = cursor = open_field(cursor, field.number);
	for (uint64_t index; take_varint(&field.bytes, &index);)
		cursor = put_varint(cursor, translate_index(copy, table, index));
	copy->is_damaged |= field.bytes.size != 0;
	buffer_commit(output, close_field(body, cursor));
}

static void copy_message(struct copy *copy, struct buffer *output, unsigned type,
			 struct field field)
{
	char *cursor = buffer_reserve(output, MAX_FIELD_SIZE);
	if (!cursor)
		return;
	buffer_commit(output, open_field(cursor, field.number));
	size_t body_offset = output->size;
	copy_fields(copy, output, type, field.bytes);
	cursor = buffer_reserve(output, MAX_FIELD_SIZE);
	if (cursor)
		buffer_commit(output, close_field(output->data + body_offset, cursor));
}

static void copy_fields(struct copy *copy, struct buffer *output, unsigned type, text_t message)
{
	for (struct field field; message.size;) {
		const char *start = message.data;
		if (!take_field(&message, &field)) {
			copy->is_damaged = true;
			return;
		}
		unsigned field_type = field.number < ARRAY_SIZE(field_types[type])
					      ? field_types[type][field.number]
					      : 0;
		if (!field_type)
			buffer_append(output, start, (size_t)(message.data - start));
		else if (field_type <= OTLP_STACKS)
			copy_indices(copy, output, field_type, field);
		else
			copy_message(copy, output, field_type, field);
	}
}
// NOLINTEND(misc-no-recursion)

int otlp_copy_resource(struct otlp_destination *destination, struct otlp_source *source,
		       uint32_t resource_index, uint32_t *main_mapping)
{
	struct copy copy = { destination, source };
	source->generation++;
	*main_mapping = translate_index(&copy, OTLP_MAPPINGS, *main_mapping);
	copy_message(&copy, &destination->message, MESSAGE_RESOURCE_PROFILES,
		     (struct field){ .number = OTLP_RESOURCE_PROFILES,
				     .bytes = source->resources.items[resource_index] });

	bool has_failed = destination->message.failed;
	FOR_EACH_TABLE(table)
	has_failed |= destination->scratch[table].failed ||
		      blob_set_has_failed(&destination->tables[table]);
	return has_failed ? -ENOMEM : copy.is_damaged ? -EBADMSG : 0;
}

size_t otlp_destination_get_size(const struct otlp_destination *destination)
{
	size_t size = destination->message.size;
	FOR_EACH_TABLE(table)
	size += destination->tables[table].bytes.size;
	return size;
}

int otlp_destination_finish(struct otlp_destination *destination)
{
	size_t size = 0;
	FOR_EACH_TABLE(table)
	{
		VECTOR_FOR_EACH(span, &destination->tables[table].spans)
			size += 1 + varint_get_size(span->size) + span->size;
	}
	char *cursor = buffer_reserve(&destination->message, MAX_FIELD_SIZE + size);
	if (!cursor)
		return -ENOMEM;
	cursor = put_length(cursor, OTLP_DICTIONARY, size);
	FOR_EACH_TABLE(table)
	{
		const struct blob_set *entries = &destination->tables[table];
		for (uint32_t id = 0; id < blob_set_get_count(entries); id++)
			cursor = put_bytes(cursor, table, blob_set_get(entries, id));
	}
	buffer_commit(&destination->message, cursor);
	return 0;
}
