#include "encoders/otlp_dictionary.h"

#include <errno.h>

#include "encoders/stack_bytes.h"
#include "otlp.pb-c.h"

static constexpr size_t TRACE_ID_SIZE = 16;
static constexpr size_t SPAN_ID_SIZE = 8;

static uint32_t intern_range(struct blob_set *table, const char *start, const char *end)
{
	return blob_intern(table, (text_t){ start, (size_t)(end - start) });
}

uint32_t dictionary_intern_string(struct dictionary *dictionary, uint32_t id)
{
	uint32_t *index = &dictionary->string_indices[id];
	if (!*index && id)
		*index = blob_intern(&dictionary->strings,
				     profile_get_text(dictionary->profile, id));
	return *index;
}

static uint32_t add_attribute(struct dictionary *dictionary, uint32_t key, uint32_t unit)
{
	text_t value = buffer_get_text(&dictionary->value);
	dictionary->value.size = 0;
	char *start = buffer_reserve(&dictionary->entry, 3 * MAX_FIELD_SIZE + value.size);
	if (!start)
		return 0;
	char *cursor = put_number(start, OTLP_ATTRIBUTE_KEY, key);
	cursor = put_bytes(cursor, OTLP_ATTRIBUTE_VALUE, value);
	return intern_range(&dictionary->attributes, start,
			    put_number(cursor, OTLP_ATTRIBUTE_UNIT, unit));
}

uint32_t dictionary_intern_attribute(struct dictionary *dictionary, text_t key)
{
	return add_attribute(dictionary, blob_intern(&dictionary->strings, key), 0);
}

static uint32_t intern_text_attribute(struct dictionary *dictionary, const char *key, text_t value)
{
	append_bytes_field(&dictionary->value, OTLP_ANY_STRING, value);
	return dictionary_intern_attribute(dictionary, text_from_string(key));
}

static uint32_t intern_true_attribute(struct dictionary *dictionary, const char *key)
{
	append_number_field(&dictionary->value, OTLP_ANY_BOOL, true);
	return dictionary_intern_attribute(dictionary, text_from_string(key));
}

static uint32_t intern_label(struct dictionary *dictionary, const struct stackpipe_label *label)
{
	uint32_t *index = &dictionary->label_indices[label - dictionary->profile->labels];
	if (!*index) {
		uint32_t key = dictionary_intern_string(dictionary, label->key);
		append_label_value(&dictionary->value, dictionary->profile, label);
		*index = add_attribute(dictionary, key,
				       dictionary_intern_string(dictionary, label->unit));
	}
	return *index;
}

/*
 * Keys cannot repeat, so a key's values form an array. An array has one unit, so numbers with
 * another unit become text.
 */
static uint32_t intern_label_array(struct dictionary *dictionary, const struct stackpipe_link *link)
{
	const struct stackpipe_profile *profile = dictionary->profile;
	const struct stackpipe_label *first_number = nullptr;
	uint32_t key = dictionary_intern_string(dictionary, profile->labels[link->item].key);
	struct buffer array = {}, *text = &dictionary->entry;
	for (; link; link = label_get_next_value(profile, link)) {
		const struct stackpipe_label *label = &profile->labels[link->item];
		bool is_number = label->kind == STACKPIPE_LABEL_NUMBER;
		first_number = is_number && !first_number ? label : first_number;
		if (is_number && label->unit != first_number->unit) {
			append_integer(text, label->number);
			buffer_printf(text, "%s%s", label->unit ? " " : "",
				      stackpipe_string(profile, label->unit));
			append_bytes_field(&dictionary->value, OTLP_ANY_STRING,
					   buffer_get_text(text));
			text->size = 0;
		} else {
			append_label_value(&dictionary->value, profile, label);
		}
		move_to_array(&array, &dictionary->value);
	}
	finish_array(&dictionary->value, &array);
	return add_attribute(dictionary, key,
			     first_number ? dictionary_intern_string(dictionary, first_number->unit)
					  : 0);
}

/* Returns 0 unless both labels are there and are valid ids. */
static uint32_t intern_link(struct dictionary *dictionary, const struct stackpipe_label *trace,
			    const struct stackpipe_label *span)
{
	char trace_id[TRACE_ID_SIZE], span_id[SPAN_ID_SIZE], entry[64];
	if (!trace || !span ||
	    !hex_decode(trace_id, sizeof(trace_id),
			profile_get_text(dictionary->profile, trace->text)) ||
	    !hex_decode(span_id, sizeof(span_id),
			profile_get_text(dictionary->profile, span->text)) ||
	    is_all_zero(trace_id, sizeof(trace_id)) || is_all_zero(span_id, sizeof(span_id)))
		return 0;
	char *cursor = put_bytes(entry, OTLP_LINK_TRACE, (text_t){ trace_id, sizeof(trace_id) });
	cursor = put_bytes(cursor, OTLP_LINK_SPAN, (text_t){ span_id, sizeof(span_id) });
	return intern_range(&dictionary->links, entry, cursor);
}

/* Inserts `id` in a sorted array of `count`, so that the order of labels does not matter. */
static void insert_sorted(uint32_t *indices, uint32_t count, uint32_t id)
{
	for (; count && indices[count - 1] > id; count--)
		indices[count] = indices[count - 1];
	indices[count] = id;
}

uint32_t dictionary_describe_labels(void *user, uint32_t list, uint32_t *indices)
{
	struct dictionary *dictionary = user;
	const struct stackpipe_profile *profile = dictionary->profile;
	const struct stackpipe_label *trace = nullptr, *span = nullptr;
	bool is_ambiguous = false;
	FOR_EACH_LABEL(label, profile, list) {
		text_t key = profile_get_text(profile, label->key);
		const struct stackpipe_label **id = TEXT_IS(key, "trace_id")  ? &trace
						    : TEXT_IS(key, "span_id") ? &span
									      : nullptr;
		if (id) {
			is_ambiguous |= *id != nullptr;
			*id = label;
		}
	}

	uint32_t count = 0;
	const struct stackpipe_link *next_value =
		nullptr; /* already in the previous label's array */
	indices[0] = is_ambiguous ? 0 : intern_link(dictionary, trace, span);
	FOR_EACH_LABEL(label, profile, list) {
		bool is_in_array = label_link == next_value;
		next_value = label_get_next_value(profile, label_link);
		if (!is_in_array && (!indices[0] || (label != trace && label != span)))
			insert_sorted(indices + 1, count++,
				      next_value ? intern_label_array(dictionary, label_link)
						 : intern_label(dictionary, label));
	}
	return count + 1;
}

static const char *get_build_id_key(text_t id)
{
	/* Go's ids are base64 with slashes, and the linker's are hex. */
	return text_contains(id, TEXT("/")) ? OTLP_KEY_BUILD_ID "go" : OTLP_KEY_BUILD_ID "gnu";
}

static uint32_t add_mapping(struct dictionary *dictionary, const struct stackpipe_mapping *from)
{
	text_t build_id = profile_get_text(dictionary->profile, from->build_id);
	int32_t attributes[ARRAY_SIZE(mapping_flag_keys) + 1];
	Otlp__Mapping mapping = OTLP__MAPPING__INIT;
	if (from->start < from->limit) { /* checkers refuse any other range */
		mapping.memory_start = from->start;
		mapping.memory_limit = from->limit;
	}
	mapping.file_offset = from->offset;
	mapping.filename_strindex = (int32_t)dictionary_intern_string(dictionary, from->file);
	mapping.attribute_indices = attributes;
	if (build_id.size)
		attributes[mapping.n_attribute_indices++] = (int32_t)intern_text_attribute(
			dictionary, get_build_id_key(build_id), build_id);
	for (size_t bit = 0; bit < ARRAY_SIZE(mapping_flag_keys); bit++) {
		if (from->flags >> bit & 1)
			attributes[mapping.n_attribute_indices++] =
				(int32_t)intern_true_attribute(dictionary, mapping_flag_keys[bit]);
	}

	append_message(&dictionary->entry, &mapping.base);
	uint32_t index = blob_intern(&dictionary->mappings, buffer_get_text(&dictionary->entry));
	dictionary->entry.size = 0;
	return index;
}

static uint32_t intern_function(struct dictionary *dictionary, uint32_t id)
{
	uint32_t *index = &dictionary->function_indices[id];
	if (*index)
		return *index;

	const struct stackpipe_function *function = &dictionary->profile->functions[id];
	char entry[4 * MAX_FIELD_SIZE];
	char *cursor = put_number(entry, OTLP_FUNCTION_NAME,
				  dictionary_intern_string(dictionary, function->name));
	cursor = put_number(cursor, OTLP_FUNCTION_SYSTEM_NAME,
			    dictionary_intern_string(dictionary, function->system_name));
	cursor = put_number(cursor, OTLP_FUNCTION_FILE,
			    dictionary_intern_string(dictionary, function->file));
	cursor = put_number(cursor, OTLP_FUNCTION_START_LINE, function->start_line);
	return *index = intern_range(&dictionary->functions, entry, cursor);
}

static uint32_t add_location(struct dictionary *dictionary, const struct stackpipe_frame *frame)
{
	const struct stackpipe_line *lines = dictionary->profile->lines;
	uint32_t mapping = dictionary->mapping_indices[frame->mapping];
	uint32_t *type = &dictionary->frame_type_indices[frame->type];
	if (!*type && frame->type)
		*type = intern_text_attribute(dictionary, OTLP_KEY_FRAME_TYPE,
					      text_from_string(frame_type_names[frame->type]));
	uint32_t folded = frame->flags & STACKPIPE_FOLDED
				  ? intern_true_attribute(dictionary, OTLP_KEY_IS_FOLDED)
				  : 0;

	size_t size = 5 * MAX_FIELD_SIZE;
	for (uint32_t id = frame->line; id; id = lines[id].caller)
		size += LINE_MAX_SIZE;
	char *start = buffer_reserve(&dictionary->entry, size);
	if (!start)
		return 0;

	char *cursor = put_number(start, OTLP_LOCATION_MAPPING, mapping);
	cursor = put_number(cursor, OTLP_LOCATION_ADDRESS, frame->address);
	for (uint32_t id = frame->line; id; id = lines[id].caller)
		cursor = put_line(cursor, OTLP_LOCATION_LINE,
				  intern_function(dictionary, lines[id].function), lines[id].line,
				  lines[id].column);
	if (*type || folded) {
		char *body = open_field(cursor, OTLP_LOCATION_ATTRIBUTES);
		cursor = *type ? put_varint(body, *type) : body;
		cursor = close_field(body, folded ? put_varint(cursor, folded) : cursor);
	}
	return intern_range(&dictionary->locations, start, cursor);
}

/* Frames that differ only in script id are one location, and that can make stacks equal. */
static bool find_equal_stacks(struct dictionary *dictionary, const bool *used)
{
	const struct stackpipe_profile *profile = dictionary->profile;
	uint32_t *chains = ARENA_NEW(dictionary->arena, uint32_t, profile->stack_count);
	uint32_t *first = ARENA_NEW(dictionary->arena, uint32_t, profile->stack_count);
	dictionary->equal_stacks = ARENA_NEW(dictionary->arena, uint32_t, profile->stack_count);

	struct row_set set = {};
	bool ready = !dictionary->arena->failed && chain_set_reset(&set);
	for (uint32_t id = 1; ready && id < profile->stack_count; id++) {
		if (!used[id])
			continue;
		chains[id] = chain_intern(&set, chains[profile->stacks[id].parent],
					  dictionary->location_indices[profile->stacks[id].item]);
		if (!first[chains[id]])
			first[chains[id]] = id;
		dictionary->equal_stacks[id] = first[chains[id]];
	}
	ready = ready && !row_set_has_failed(&set);
	row_set_free(&set);
	return ready;
}

static bool add_locations(struct dictionary *dictionary)
{
	const struct stackpipe_profile *profile = dictionary->profile;
	bool *used_stacks = ARENA_NEW(dictionary->arena, bool, profile->stack_count);
	bool *used_frames = ARENA_NEW(dictionary->arena, bool, profile->frame_count);
	bool *used_mappings = ARENA_NEW(dictionary->arena, bool, profile->mapping_count);
	if (dictionary->arena->failed)
		return false;

	for (uint32_t i = 0; i < profile->sample_count; i++)
		used_stacks[profile->samples[i].stack] = true;
	for (uint32_t id = profile->stack_count; --id;) {
		if (used_stacks[id])
			used_stacks[profile->stacks[id].parent] =
				used_frames[profile->stacks[id].item] = true;
	}

	/* These keep their order, as pprof takes the first for the main binary. */
	for (uint32_t id = 1; id < profile->frame_count; id++)
		used_mappings[profile->frames[id].mapping] |= used_frames[id];
	for (uint32_t id = 1; id < profile->mapping_count; id++) {
		if (used_mappings[id])
			dictionary->mapping_indices[id] =
				add_mapping(dictionary, &profile->mappings[id]);
	}

	uint32_t used_count = 0;
	for (uint32_t id = 1; id < profile->frame_count; id++) {
		if (!used_frames[id])
			continue;
		dictionary->location_indices[id] = add_location(dictionary, &profile->frames[id]);
		used_count++;
	}
	return blob_set_get_count(&dictionary->locations) == used_count + 1 ||
	       find_equal_stacks(dictionary, used_stacks);
}

#define TABLES(dictionary)                                                                         \
	{                                                                                          \
		[OTLP_MAPPINGS] = &(dictionary)->mappings,                                         \
		[OTLP_LOCATIONS] = &(dictionary)->locations,                                       \
		[OTLP_FUNCTIONS] = &(dictionary)->functions,                                       \
		[OTLP_LINKS] = &(dictionary)->links,                                               \
		[OTLP_STRINGS] = &(dictionary)->strings,                                           \
		[OTLP_ATTRIBUTES] = &(dictionary)->attributes,                                     \
	}

bool dictionary_init(struct dictionary *dictionary, struct arena *arena,
		     const struct stackpipe_profile *profile)
{
	*dictionary = (struct dictionary){
		.profile = profile,
		.arena = arena,
		.string_indices = ARENA_NEW(arena, uint32_t, profile->string_count),
		.mapping_indices = ARENA_NEW(arena, uint32_t, profile->mapping_count),
		.function_indices = ARENA_NEW(arena, uint32_t, profile->function_count),
		.label_indices = ARENA_NEW(arena, uint32_t, profile->label_count),
		.location_indices = ARENA_NEW(arena, uint32_t, profile->frame_count),
		.stack_indices = ARENA_NEW(arena, uint32_t, profile->stack_count),
	};
	struct blob_set *tables[] = TABLES(dictionary);
	for (int field = OTLP_MAPPINGS; field < OTLP_STACKS; field++) {
		if (!blob_set_reset(tables[field]))
			return false;
	}
	return vector_push(&dictionary->stack_order, 0) && add_locations(dictionary);
}

void dictionary_free(struct dictionary *dictionary)
{
	struct blob_set *tables[] = TABLES(dictionary);
	for (int field = OTLP_MAPPINGS; field < OTLP_STACKS; field++)
		blob_set_free(tables[field]);
	buffer_free(&dictionary->entry);
	buffer_free(&dictionary->value);
	vector_free(&dictionary->stack_order);
}

uint32_t dictionary_intern_stack(struct dictionary *dictionary, uint32_t id)
{
	uint32_t *index = &dictionary->stack_indices[id];
	if (!*index && id) {
		*index = vector_get_count(&dictionary->stack_order);
		vector_push(&dictionary->stack_order, id);
	}
	return *index;
}

static size_t get_field_size(size_t body)
{
	return 1 + varint_get_size(body) + body;
}

static size_t get_stack_entry_size(const struct stack_bytes *bytes, uint32_t stack)
{
	return stack ? get_field_size(bytes->extents[stack].size) : 0;
}

int dictionary_write(struct dictionary *dictionary, struct stackpipe_output *output)
{
	struct stack_bytes bytes = measure_stacks(dictionary->arena, dictionary->profile,
						  dictionary->location_indices);
	if (dictionary->entry.failed || dictionary->value.failed ||
	    vector_has_failed(&dictionary->stack_order) || !bytes.extents)
		return -ENOMEM;

	size_t size = 0;
	struct blob_set *tables[] = TABLES(dictionary);
	for (unsigned field = OTLP_MAPPINGS; field < OTLP_STACKS; field++) {
		if (blob_set_has_failed(tables[field]))
			return -ENOMEM;
		for (uint32_t id = 0; id < blob_set_get_count(tables[field]); id++)
			size += get_field_size(blob_set_get(tables[field], id).size);
	}
	VECTOR_FOR_EACH(stack, &dictionary->stack_order)
		size += get_field_size(get_stack_entry_size(&bytes, *stack));
	int err = stackpipe_reserve(output, get_field_size(size));
	if (err)
		return err;

	char *cursor = put_length(output_get_end(output), OTLP_DICTIONARY, size);
	for (unsigned field = OTLP_MAPPINGS; field < OTLP_STACKS; field++) {
		for (uint32_t id = 0; id < blob_set_get_count(tables[field]); id++)
			cursor = put_bytes(cursor, field, blob_set_get(tables[field], id));
	}
	VECTOR_FOR_EACH(stack, &dictionary->stack_order) {
		cursor = put_length(cursor, OTLP_STACKS, get_stack_entry_size(&bytes, *stack));
		if (*stack)
			cursor = put_stack(put_length(cursor, OTLP_STACK_LOCATIONS,
						      bytes.extents[*stack].size),
					   bytes, *stack, output->data);
	}
	output_commit(output, cursor);
	return 0;
}
