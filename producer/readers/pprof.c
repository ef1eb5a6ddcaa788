/* pprof. Its fields may be in any order, so they are indexed first and read in dependency order. */
#include <stdlib.h>

#include "producer/readers/input_format.h"
#include "producer/readers/protobuf.h"
#include "profile/units.h"
#include "shm/raw.h"

/* Maps a file's ids, which are usually the dense sequence 1, 2, 3..., to the writer's. */
struct id_map {
	u32_vector ids; /* for the dense ids, and then for each row of `sparse_ids` */
	uint64_t dense_count;
	struct row_set sparse_ids;
};

struct pprof {
	struct reader *reader;
	message_vector messages[PPROF_STRING + 1]; /* by field number */
	uint64_t scalars[PPROF_DOC_URL + 1];
	text_t period_type;
	varint_vector comments, locations, values;
	u32_vector strings, stack;
	source_line_vector functions, lines;
	struct buffer attribute; /* scratch */
	struct id_map mapping_ids, function_ids, location_ids;
};

static void id_map_add(struct pprof *pprof, struct id_map *map, uint64_t key, uint32_t id,
		       const char *position)
{
	uint32_t count = vector_get_count(&map->ids);
	if (count == map->dense_count && key == count + 1)
		map->dense_count++;
	else if (count == map->dense_count && !row_set_reset(&map->sparse_ids, sizeof(key)))
		reader_set_no_memory(pprof->reader);
	else if (key <= map->dense_count ||
		 ROW_INTERN(&map->sparse_ids, &key) <= count - map->dense_count)
		protobuf_set_error(pprof->reader, position, "id %llu is 0, or is used twice",
				   (unsigned long long)key);
	if (!vector_push(&map->ids, id))
		reader_set_no_memory(pprof->reader);
}

/* Returns 0 for an unknown id. */
ALWAYS_INLINE uint32_t id_map_get(struct id_map *map, uint64_t key)
{
	uint64_t index = key - 1, count = vector_get_count(&map->ids);
	if (unlikely(index >= map->dense_count)) {
		uint32_t row = count > map->dense_count && map->sparse_ids.index.slots
				       ? ROW_INTERN(&map->sparse_ids, &key)
				       : 0;
		index = row ? map->dense_count + row - 1 : count;
	}
	return index < count ? map->ids.items[index] : 0;
}

static uint32_t get_string_id(struct pprof *pprof, uint64_t index, text_t message)
{
	return look_up_id(pprof->reader, &pprof->strings, index, message.data);
}

static void read_mapping(struct pprof *pprof, text_t message)
{
	uint64_t fields[PPROF_MAPPING_FIRST_FLAG + ARRAY_SIZE(mapping_flag_keys)];
	read_scalar_fields(pprof->reader, message, fields, ARRAY_SIZE(fields));
	struct stackpipe_mapping mapping = {
		fields[PPROF_MAPPING_START], fields[PPROF_MAPPING_LIMIT],
		fields[PPROF_MAPPING_OFFSET],
		get_string_id(pprof, fields[PPROF_MAPPING_FILE], message),
		get_string_id(pprof, fields[PPROF_MAPPING_BUILD_ID], message)
	};
	/* An empty mapping only keeps pprof from searching for a binary. */
	bool has_binary = !is_all_zero(&mapping, sizeof(mapping));
	for (size_t bit = 0; bit < ARRAY_SIZE(mapping_flag_keys); bit++)
		mapping.flags |= (uint64_t)!!fields[PPROF_MAPPING_FIRST_FLAG + bit] << bit;
	id_map_add(pprof, &pprof->mapping_ids, fields[PPROF_MAPPING_ID],
		   has_binary ? stackpipe_add_mapping(pprof->reader->writer, &mapping) : 0,
		   message.data);
}

static void read_function(struct pprof *pprof, text_t message)
{
	uint64_t fields[PPROF_FUNCTION_START_LINE + 1];
	read_scalar_fields(pprof->reader, message, fields, ARRAY_SIZE(fields));
	struct stackpipe_source_line function = {
		get_string_id(pprof, fields[PPROF_FUNCTION_NAME], message),
		get_string_id(pprof, fields[PPROF_FUNCTION_SYSTEM_NAME], message),
		get_string_id(pprof, fields[PPROF_FUNCTION_FILE], message),
		to_source_position(fields[PPROF_FUNCTION_START_LINE]),
	};
	vector_push(&pprof->functions, function);
	id_map_add(pprof, &pprof->function_ids, fields[PPROF_FUNCTION_ID],
		   vector_get_count(&pprof->functions), message.data);
}

static void read_line(struct pprof *pprof, text_t message)
{
	uint64_t fields[LINE_COLUMN + 1];
	read_scalar_fields(pprof->reader, message, fields, ARRAY_SIZE(fields));
	uint32_t function = id_map_get(&pprof->function_ids, fields[LINE_FUNCTION]);
	if (!function) {
		protobuf_set_error(pprof->reader, message.data,
				   "a line's function %llu is not in the file",
				   (unsigned long long)fields[LINE_FUNCTION]);
		return;
	}
	struct stackpipe_source_line line = pprof->functions.items[function - 1];
	uint64_t number = (uint64_t)MAX((int64_t)fields[LINE_LINE], 0);
	line.line = (uint32_t)number;
	/* `--columns pack` stores the column in the upper half of the line. */
	line.column = to_source_position(fields[LINE_COLUMN] | number >> 32);
	vector_push(&pprof->lines, line);
}

static void read_location(struct pprof *pprof, text_t message)
{
	uint64_t fields[PPROF_LOCATION_IS_FOLDED + 1] = {};
	vector_truncate(&pprof->lines, 0);
	FOR_EACH_FIELD(field, pprof->reader, message) {
		if (field.number == PPROF_LOCATION_LINE)
			read_line(pprof, field.bytes);
		else if (field.number < ARRAY_SIZE(fields))
			fields[field.number] = field.value;
	}
	struct stackpipe_location location = {
		.address = fields[PPROF_LOCATION_ADDRESS],
		.mapping = id_map_get(&pprof->mapping_ids, fields[PPROF_LOCATION_MAPPING]),
		.line_count = vector_get_count(&pprof->lines),
		.flags = fields[PPROF_LOCATION_IS_FOLDED] ? STACKPIPE_FOLDED : 0,
	};
	uint32_t id = stackpipe_add_location(pprof->reader->writer, &location, pprof->lines.items);
	id_map_add(pprof, &pprof->location_ids, fields[PPROF_LOCATION_ID], id, message.data);
}

static struct stackpipe_label read_label(struct pprof *pprof, text_t message)
{
	uint64_t fields[PPROF_LABEL_UNIT + 1];
	read_scalar_fields(pprof->reader, message, fields, ARRAY_SIZE(fields));
	struct stackpipe_label label = { get_string_id(pprof, fields[PPROF_LABEL_KEY], message),
					 .text = get_string_id(pprof, fields[PPROF_LABEL_STRING],
							       message) };
	if (label.text || (!fields[PPROF_LABEL_NUMBER] && !fields[PPROF_LABEL_UNIT]))
		return label;
	label.kind = STACKPIPE_LABEL_NUMBER;
	label.number = (int64_t)fields[PPROF_LABEL_NUMBER];
	label.unit = get_string_id(pprof, fields[PPROF_LABEL_UNIT], message);
	/* The encoder gives a 0 its key as a unit, because pprof would otherwise drop it. */
	if (!label.number && label.unit == label.key &&
	    !unit_get_size(reader_get_string(pprof->reader, label.unit)).dimension)
		label.unit = 0;
	return label;
}

static void read_sample(struct pprof *pprof, text_t message)
{
	struct reader *reader = pprof->reader;
	struct label_list labels;
	labels.count = 0;
	vector_truncate(&pprof->locations, 0);
	vector_truncate(&pprof->values, 0);
	FOR_EACH_FIELD(field, reader, message) {
		if (field.number == PPROF_SAMPLE_LOCATIONS)
			append_varints(reader, &pprof->locations, &field);
		else if (field.number == PPROF_SAMPLE_VALUES)
			append_varints(reader, &pprof->values, &field);
		else if (field.number == PPROF_SAMPLE_LABEL)
			label_list_add(reader, &labels, read_label(pprof, field.bytes));
	}
	if (vector_is_empty(&pprof->values) ||
	    vector_get_count(&pprof->values) !=
		    vector_get_count(&pprof->messages[PPROF_SAMPLE_TYPE]))
		protobuf_set_error(
			reader, message.data,
			"a sample does not have one value for each type: it has %u values for %u types",
			vector_get_count(&pprof->values),
			vector_get_count(&pprof->messages[PPROF_SAMPLE_TYPE]));

	struct stackpipe_stack_sample sample = { vector_get_count(&pprof->locations) };
	uint32_t *stack = buffer_reserve(&pprof->stack.bytes, sample.depth * sizeof(*stack));
	/* Copies, or each store to `stack` would have these loaded again. */
	const uint64_t *keys = pprof->locations.items,
		       dense_count = pprof->location_ids.dense_count;
	const uint32_t *ids = pprof->location_ids.ids.items, depth = stack ? sample.depth : 0;
	for (uint32_t i = 0; i < depth; i++) {
		stack[i] = likely(keys[i] - 1 < dense_count)
				   ? ids[keys[i] - 1]
				   : id_map_get(&pprof->location_ids, keys[i]);
		if (unlikely(!stack[i]))
			protobuf_set_error(reader, message.data,
					   "a sample's location %llu is not in the file",
					   (unsigned long long)keys[i]);
	}
	if (!stack || reader->result.error.code)
		return;
	sample.labels = stackpipe_add_labels(reader->writer, labels.items, labels.count);
	stackpipe_add_sample(reader->writer, &sample, stack, (const int64_t *)pprof->values.items);
}

/* Reads "KEY=VALUE". */
static void read_resource_attribute(struct pprof *pprof, text_t attribute)
{
	struct reader *reader = pprof->reader;
	/* Interning the key may move `attribute`. */
	pprof->attribute.size = 0;
	buffer_append_text(&pprof->attribute, attribute);
	if (!buffer_get_string(&pprof->attribute))
		return;
	text_t value = text_from_string(pprof->attribute.data), key = text_cut(&value, '=');
	struct stackpipe_label label = { .key = reader_intern(reader, key) };
	label.number = TEXT_IS(key, ATTRIBUTE_PID) ? strtoll(value.data, nullptr, 10) : 0;
	label.kind = label.number ? STACKPIPE_LABEL_NUMBER : STACKPIPE_LABEL_TEXT;
	label.text = reader_intern(reader, value);
	stackpipe_add_resource(reader->writer, &label, 1);
}

static void read_comment(struct pprof *pprof, uint32_t id)
{
	struct reader *reader = pprof->reader;
	text_t text = reader_get_string(reader, id);
	uint8_t profile_id[STACKPIPE_ID_SIZE];
	if (text_starts_with(text, TEXT(COMMENT_PROFILE_ID)) &&
	    hex_decode(profile_id, sizeof(profile_id),
		       text_skip(text, strlen(COMMENT_PROFILE_ID)))) {
		memcpy(reader->info.id, profile_id, sizeof(profile_id));
	} else if (text_starts_with(text, TEXT(COMMENT_RESOURCE)) &&
		   text_contains(text, TEXT("="))) {
		read_resource_attribute(pprof, text_skip(text, strlen(COMMENT_RESOURCE)));
	} else {
		stackpipe_add_comment(reader->writer, id);
	}
}

static void read_metadata(struct pprof *pprof, text_t file)
{
	struct reader *reader = pprof->reader;
	struct stackpipe_info *info = &reader->info;
	const uint64_t *scalars = pprof->scalars;
	VECTOR_FOR_EACH(message, &pprof->messages[PPROF_SAMPLE_TYPE]) {
		struct stackpipe_value_type type =
			read_value_type(reader, &pprof->strings, *message);
		reader_add_sample_type(reader, type.type, type.unit);
	}
	if (vector_is_empty(&pprof->messages[PPROF_SAMPLE_TYPE]))
		reader_add_sample_type(reader, 0, 0);
	VECTOR_FOR_EACH(index, &pprof->comments)
		read_comment(pprof, get_string_id(pprof, *index, file));
	info->period_type = read_value_type(reader, &pprof->strings, pprof->period_type);
	info->interval = MAX((int64_t)scalars[PPROF_PERIOD], 0);
	info->default_sample_type = get_string_id(pprof, scalars[PPROF_DEFAULT_TYPE], file);
	info->drop_frames = get_string_id(pprof, scalars[PPROF_DROP_FRAMES], file);
	info->keep_frames = get_string_id(pprof, scalars[PPROF_KEEP_FRAMES], file);
	info->doc_url = get_string_id(pprof, scalars[PPROF_DOC_URL], file);
	reader_set_time_range(reader, (int64_t)scalars[PPROF_TIME],
			      (int64_t)scalars[PPROF_DURATION]);
}

static void index_fields(struct pprof *pprof, text_t file)
{
	FOR_EACH_FIELD(field, pprof->reader, file) {
		if (field.number <= PPROF_STRING)
			vector_push(&pprof->messages[field.number], field.bytes);
		else if (field.number == PPROF_COMMENT)
			append_varints(pprof->reader, &pprof->comments, &field);
		else if (field.number == PPROF_PERIOD_TYPE)
			pprof->period_type = field.bytes;
		else if (field.number == PPROF_TIME && pprof->scalars[PPROF_TIME])
			protobuf_set_error(pprof->reader, field.bytes.data,
					   "a second profile follows the first");
		else if (field.number < ARRAY_SIZE(pprof->scalars))
			pprof->scalars[field.number] = field.value;
	}
}

static void id_map_free(struct reader *reader, struct id_map *map)
{
	reader_free_vector(reader, &map->ids);
	reader_free_row_set(reader, &map->sparse_ids);
}

static void free_pprof(struct pprof *pprof)
{
	struct reader *reader = pprof->reader;
	for (size_t i = 0; i < ARRAY_SIZE(pprof->messages); i++)
		reader_free_vector(reader, &pprof->messages[i]);
	reader_free_vector(reader, &pprof->comments);
	reader_free_vector(reader, &pprof->locations);
	reader_free_vector(reader, &pprof->values);
	reader_free_vector(reader, &pprof->strings);
	reader_free_vector(reader, &pprof->stack);
	reader_free_vector(reader, &pprof->functions);
	reader_free_vector(reader, &pprof->lines);
	reader_free_buffer(reader, &pprof->attribute);
	id_map_free(reader, &pprof->mapping_ids);
	id_map_free(reader, &pprof->function_ids);
	id_map_free(reader, &pprof->location_ids);
}

static bool recognize_pprof(struct reader *reader, text_t)
{
	return scan_top_level_fields(reader) & FIELD_BIT(PPROF_STRING, WIRE_BYTES);
}

static int read_pprof(struct reader *reader)
{
	static const struct {
		int field;
		void (*read)(struct pprof *pprof, text_t message);
	} steps[] = { { PPROF_MAPPING, read_mapping },
		      { PPROF_FUNCTION, read_function },
		      { PPROF_LOCATION, read_location },
		      { PPROF_SAMPLE, read_sample } };

	text_t file = buffer_get_text(&reader->input.data);
	struct pprof pprof = { .reader = reader, .period_type = { file.data, 0 } };
	reader->info.kind = STACKPIPE_STACKS;
	index_fields(&pprof, file);
	intern_string_table(reader, &pprof.messages[PPROF_STRING], &pprof.strings);
	read_metadata(&pprof, file);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		VECTOR_FOR_EACH(message, &pprof.messages[steps[i].field]) {
			if (!reader->result.error.code)
				steps[i].read(&pprof, *message);
		}
	}
	free_pprof(&pprof);
	return reader->result.error.code;
}

const struct input_format pprof_format = {
	.name = "pprof",
	.description = "pprof",
	.extensions = { ".pb.gz", ".pprof" },
	.recognize = recognize_pprof,
	.is_binary = true,
	.read = read_pprof,
};
