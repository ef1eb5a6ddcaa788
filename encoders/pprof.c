/*
 * pprof, in two dialects. Ids and string numbers are the profile's own, and fields are written in
 * number order: that is what makes the datadog dialect equal @datadog/pprof's bytes.
 */
#include <errno.h>

#include "encoders/formats.h"
#include "encoders/groups.h"
#include "encoders/stack_bytes.h"
#include "pprof.pb-c.h"

static constexpr size_t LABEL_MAX_SIZE = 5 * MAX_FIELD_SIZE;
#define ALL_SYMBOLS                                                                                \
	(STACKPIPE_HAS_FUNCTIONS | STACKPIPE_HAS_FILENAMES | STACKPIPE_HAS_LINE_NUMBERS |          \
	 STACKPIPE_HAS_INLINE_FRAMES)

struct pprof {
	const struct stackpipe_profile *profile;
	struct stackpipe_output *output;
	bool datadog;
	struct arena arena;
	struct stack_bytes stacks;
	struct blob_set label_identities;
	struct blob_set extra_strings; /* numbered after the profile's */
	i64_vector comments;
	struct buffer text;	     /* scratch */
	uint32_t symbolized_mapping; /* for frames that have none, or 0 */
};

static uint32_t intern_extra_string(struct pprof *pprof, text_t text)
{
	uint32_t id = blob_intern(&pprof->extra_strings, text);
	return id ? pprof->profile->metadata->core_string_count - 1 + id : 0;
}

static int write_sample_types(struct pprof *pprof)
{
	const struct stackpipe_metadata *metadata = pprof->profile->metadata;
	Pprof__ValueType types[STACKPIPE_MAX_SAMPLE_TYPES], *pointers[STACKPIPE_MAX_SAMPLE_TYPES];
	for (uint32_t i = 0; i < metadata->sample_type_count; i++) {
		pprof__value_type__init(&types[i]);
		types[i].type = metadata->sample_types[i].type;
		types[i].unit = metadata->sample_types[i].unit;
		pointers[i] = &types[i];
	}
	Pprof__Profile message = PPROF__PROFILE__INIT;
	message.sample_type = pointers;
	message.n_sample_type = metadata->sample_type_count;
	return output_write_message(pprof->output, &message.base);
}

ALWAYS_INLINE char *put_label(char *cursor, const struct stackpipe_label *label)
{
	char *body = open_field(cursor, PPROF_SAMPLE_LABEL);
	cursor = put_number(body, PPROF_LABEL_KEY, label->key);
	cursor = put_number(cursor, PPROF_LABEL_STRING, label->text);
	cursor = put_number(cursor, PPROF_LABEL_NUMBER, (uint64_t)label->number);
	return close_field(body, put_number(cursor, PPROF_LABEL_UNIT, label->unit));
}

/* The values and labels are encoded first, so that the stack is written at its final offset. */
ALWAYS_INLINE int write_sample(struct pprof *pprof, uint32_t stack, const int64_t *values,
			       const struct stackpipe_label *labels, uint32_t label_count)
{
	char tail[(STACKPIPE_MAX_SAMPLE_TYPES + 1) * MAX_FIELD_SIZE +
		  (STACKPIPE_MAX_LABELS + 1) * LABEL_MAX_SIZE];
	char *body = open_field(tail, PPROF_SAMPLE_VALUES), *end = body;
	for (uint32_t i = 0; i < pprof->profile->metadata->sample_type_count; i++)
		end = put_varint(end, (uint64_t)values[i]);
	end = close_field(body, end);
	for (uint32_t i = 0; i < label_count; i++)
		end = put_label(end, &labels[i]);

	size_t tail_size = (size_t)(end - tail), stack_size = pprof->stacks.extents[stack].size;
	size_t size = tail_size + (stack ? 1 + varint_get_size(stack_size) + stack_size : 0);
	int err = stackpipe_reserve(pprof->output, MAX_FIELD_SIZE + size);
	if (err)
		return err;

	char *cursor = put_length(output_get_end(pprof->output), PPROF_SAMPLE, size);
	if (stack)
		cursor = put_stack(put_length(cursor, PPROF_SAMPLE_LOCATIONS, stack_size),
				   pprof->stacks, stack, pprof->output->data);
	output_commit(pprof->output, mempcpy(cursor, tail, tail_size));
	return 0;
}

static int write_each_sample(struct pprof *pprof)
{
	const struct stackpipe_profile *profile = pprof->profile;
	size_t size = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++)
		size += pprof->stacks.extents[profile->samples[i].stack].size;
	int err = stackpipe_reserve(pprof->output, size);

	for (uint32_t i = 0; !err && i < profile->sample_count; i++) {
		const struct stackpipe_sample *sample = &profile->samples[i];
		struct stackpipe_label labels[STACKPIPE_MAX_LABELS + 1];
		uint32_t count = 0;
		FOR_EACH_LABEL(label, profile, sample->labels)
			labels[count++] = *label;
		if (sample->timestamp_nanos && profile->metadata->flags & STACKPIPE_TIMELINE)
			labels[count++] = (struct stackpipe_label){
				.key = intern_extra_string(pprof, TEXT("end_timestamp_ns")),
				.number = sample->timestamp_nanos,
			};
		err = write_sample(pprof, sample->stack, stackpipe_values(profile, i), labels,
				   count);
	}
	return err;
}

static uint32_t describe_labels(void *user, uint32_t list, uint32_t *indices)
{
	const struct stackpipe_profile *profile = ((struct pprof *)user)->profile;
	uint32_t count = 0;
	FOR_EACH_LABEL(label, profile, list) {
		/* pprof's parser drops an empty string, so it must not keep samples apart. */
		if (!label->text && label->kind != STACKPIPE_LABEL_NUMBER)
			continue;
		/* The order of keys does not matter, but that of one key's values does. */
		uint32_t cursor = count++;
		for (; cursor && profile->labels[indices[cursor - 1]].key > label->key; cursor--)
			indices[cursor] = indices[cursor - 1];
		indices[cursor] = (uint32_t)(label - profile->labels);
	}
	return count;
}

static int write_group(struct pprof *pprof, const struct group *group, const int64_t *sums)
{
	struct stackpipe_label labels[STACKPIPE_MAX_LABELS];
	text_t indices = blob_set_get(&pprof->label_identities, group->labels);
	uint32_t count = (uint32_t)(indices.size / sizeof(uint32_t));
	for (uint32_t i = 0; i < count; i++) {
		labels[i] = pprof->profile->labels[identity_get_index(indices, i)];
		/* pprof's parser keeps a 0 only if it has a unit. The default unit is the key. */
		if (!labels[i].text && !labels[i].number && !labels[i].unit)
			labels[i].unit = labels[i].key;
	}
	return write_sample(pprof, group->stack, sums, labels, count);
}

static int write_summed_samples(struct pprof *pprof)
{
	const struct stackpipe_profile *profile = pprof->profile;
	struct groups groups;
	struct grouping grouping = {
		.label_ids = identify_labels(&pprof->label_identities, &pprof->arena, profile,
					     describe_labels, pprof),
	};
	if (!grouping.label_ids || !group_samples(&groups, &pprof->arena, profile, grouping))
		return -ENOMEM;

	size_t size = 0, types = profile->metadata->sample_type_count;
	for (uint32_t i = 0; i < groups.count; i++)
		size += pprof->stacks.extents[groups.items[i].stack].size;
	int err = stackpipe_reserve(pprof->output, size);
	for (uint32_t i = 0; !err && i < groups.count; i++)
		err = write_group(pprof, &groups.items[i], groups.sums + i * types);
	return err;
}

static int write_mapping(struct pprof *pprof, uint32_t id, const struct stackpipe_mapping *from)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT, *pointer = &mapping;
	mapping.id = id;
	mapping.memory_start = from->start;
	mapping.memory_limit = from->limit;
	mapping.file_offset = from->offset;
	mapping.filename = from->file;
	mapping.build_id = from->build_id;
	mapping.has_functions = !!(from->flags & STACKPIPE_HAS_FUNCTIONS);
	mapping.has_filenames = !!(from->flags & STACKPIPE_HAS_FILENAMES);
	mapping.has_line_numbers = !!(from->flags & STACKPIPE_HAS_LINE_NUMBERS);
	mapping.has_inline_frames = !!(from->flags & STACKPIPE_HAS_INLINE_FRAMES);

	Pprof__Profile message = PPROF__PROFILE__INIT;
	message.mapping = &pointer;
	message.n_mapping = 1;
	return output_write_message(pprof->output, &message.base);
}

static int write_mappings(struct pprof *pprof)
{
	const struct stackpipe_profile *profile = pprof->profile;
	int err = 0;
	for (uint32_t id = 1; !err && id < profile->mapping_count; id++)
		err = write_mapping(pprof, id, &profile->mappings[id]);
	if (err || pprof->datadog || profile->mapping_count > 1)
		return err;

	/* With no mapping at all, pprof invents one and looks for its binary. */
	pprof->symbolized_mapping = 1;
	return write_mapping(pprof, 1, &(struct stackpipe_mapping){ .flags = ALL_SYMBOLS });
}

static char *put_pprof_line(char *cursor, const struct pprof *pprof,
			    const struct stackpipe_frame *frame, const struct stackpipe_line *line)
{
	uint64_t number = line->line;
	uint32_t column = line->column;
	if (pprof->datadog) {
		uint32_t columns = frame->flags & STACKPIPE_MAP_MISSING && line->line
					   ? pprof->output->columns
					   : STACKPIPE_COLUMNS_DROP;
		if (columns == STACKPIPE_COLUMNS_PACK)
			number |= (uint64_t)column << 32;
		if (columns != STACKPIPE_COLUMNS_EMIT)
			column = 0;
	}
	return put_line(cursor, PPROF_LOCATION_LINE, line->function, number, column);
}

static int write_location(struct pprof *pprof, uint32_t id)
{
	const struct stackpipe_profile *profile = pprof->profile;
	const struct stackpipe_frame *frame = &profile->frames[id];
	size_t size = 5 * MAX_FIELD_SIZE;
	for (uint32_t line = frame->line; line; line = profile->lines[line].caller)
		size += LINE_MAX_SIZE;
	int err = stackpipe_reserve(pprof->output, size);
	if (err)
		return err;

	char *body = open_field(output_get_end(pprof->output), PPROF_LOCATION);
	char *cursor = put_number(body, PPROF_LOCATION_ID, id);
	cursor = put_number(cursor, PPROF_LOCATION_MAPPING,
			    frame->mapping + pprof->symbolized_mapping);
	cursor = put_number(cursor, PPROF_LOCATION_ADDRESS, frame->address);
	for (uint32_t line = frame->line; line; line = profile->lines[line].caller)
		cursor = put_pprof_line(cursor, pprof, frame, &profile->lines[line]);
	cursor = put_number(cursor, PPROF_LOCATION_IS_FOLDED, frame->flags & STACKPIPE_FOLDED);
	output_commit(pprof->output, close_field(body, cursor));
	return 0;
}

static int write_function(struct pprof *pprof, uint32_t id)
{
	const struct stackpipe_function *function = &pprof->profile->functions[id];
	int err = stackpipe_reserve(pprof->output, 6 * MAX_FIELD_SIZE);
	if (err)
		return err;

	/* pprof takes a name that equals its system name for C++, and rewrites it. */
	uint32_t system_name = function->system_name;
	if (!system_name && pprof->datadog)
		system_name = function->name;

	char *body = open_field(output_get_end(pprof->output), PPROF_FUNCTION);
	char *cursor = put_number(body, PPROF_FUNCTION_ID, id);
	cursor = put_number(cursor, PPROF_FUNCTION_NAME, function->name);
	cursor = put_number(cursor, PPROF_FUNCTION_SYSTEM_NAME, system_name);
	cursor = put_number(cursor, PPROF_FUNCTION_FILE, function->file);
	cursor = put_number(cursor, PPROF_FUNCTION_START_LINE, function->start_line);
	output_commit(pprof->output, close_field(body, cursor));
	return 0;
}

static void add_comment(struct pprof *pprof, int64_t string)
{
	vector_push(&pprof->comments, string);
}

static void flush_comment(struct pprof *pprof)
{
	if (pprof->text.size)
		add_comment(pprof, intern_extra_string(pprof, buffer_get_text(&pprof->text)));
	pprof->text.size = 0;
}

static void add_origin_comments(struct pprof *pprof)
{
	const struct stackpipe_profile *profile = pprof->profile;
	const struct stackpipe_metadata *metadata = profile->metadata;
	if (!is_all_zero(metadata->id, sizeof(metadata->id))) {
		char id[2 * STACKPIPE_ID_SIZE + 1];
		hex_encode(id, metadata->id, sizeof(metadata->id));
		buffer_printf(&pprof->text, COMMENT_PROFILE_ID "%s", id);
		flush_comment(pprof);
	}
	FOR_EACH_LABEL(label, profile, metadata->resource) {
		buffer_printf(&pprof->text, COMMENT_RESOURCE "%s=%s",
			      stackpipe_string(profile, label->key),
			      stackpipe_string(profile, label->text));
		if (label->kind == STACKPIPE_LABEL_NUMBER)
			append_integer(&pprof->text, label->number);
		flush_comment(pprof);
	}
}

static void add_missing_maps_comment(struct pprof *pprof)
{
	const struct stackpipe_profile *profile = pprof->profile;
	if (pprof->datadog && profile->metadata->flags & STACKPIPE_MAPS_MISSING)
		buffer_puts(&pprof->text, "dd:has-missing-map-files");
	for (uint32_t i = 0; !pprof->datadog && i < profile->script_count; i++) {
		if (profile->scripts[i].verdict != STACKPIPE_MISSING)
			continue;
		buffer_puts(&pprof->text, pprof->text.size ? ", " : "missing source maps: ");
		buffer_append_text(&pprof->text,
				   profile_get_text(profile, profile->scripts[i].name));
	}
	flush_comment(pprof);
}

static int write_string(struct pprof *pprof, text_t text)
{
	int err = stackpipe_reserve(pprof->output, MAX_FIELD_SIZE + text.size);
	if (!err)
		output_commit(pprof->output,
			      put_bytes(output_get_end(pprof->output), PPROF_STRING, text));
	return err;
}

static int write_strings(struct pprof *pprof)
{
	const struct stackpipe_profile *profile = pprof->profile;
	for (uint32_t i = 0; i < profile->comment_count; i++) {
		/* A producer must not be able to forge its origin with a comment. */
		text_t comment = profile_get_text(profile, profile->comments[i]);
		if (!text_starts_with(comment, TEXT(COMMENT_PROFILE_ID)) &&
		    !(text_starts_with(comment, TEXT(COMMENT_RESOURCE)) &&
		      text_contains(comment, TEXT("="))))
			add_comment(pprof, profile->comments[i]);
	}
	add_origin_comments(pprof);
	add_missing_maps_comment(pprof);
	if (vector_has_failed(&pprof->comments) || pprof->text.failed ||
	    blob_set_has_failed(&pprof->extra_strings))
		return -ENOMEM;

	int err = 0;
	for (uint32_t id = 0; !err && id < profile->metadata->core_string_count; id++)
		err = write_string(pprof, profile_get_text(profile, id));
	for (uint32_t id = 1; !err && id < blob_set_get_count(&pprof->extra_strings); id++)
		err = write_string(pprof, blob_set_get(&pprof->extra_strings, id));
	return err;
}

static int write_trailer(struct pprof *pprof)
{
	const struct stackpipe_metadata *metadata = pprof->profile->metadata;
	Pprof__ValueType period_type = PPROF__VALUE_TYPE__INIT;
	period_type.type = metadata->period_type.type;
	period_type.unit = metadata->period_type.unit;

	Pprof__Profile message = PPROF__PROFILE__INIT;
	message.drop_frames = metadata->drop_frames;
	message.keep_frames = metadata->keep_frames;
	message.time_nanos = pprof->datadog ? metadata->time_nanos : metadata->start_time_nanos;
	message.duration_nanos = metadata->duration_nanos;
	message.period_type = &period_type;
	message.period = metadata->period;
	message.comment = pprof->comments.items;
	message.n_comment = vector_get_count(&pprof->comments);
	if (!pprof->datadog)
		message.default_sample_type =
			metadata->sample_types[metadata->default_sample_type].type;
	message.doc_url = metadata->doc_url;
	return output_write_message(pprof->output, &message.base);
}

static int write_profile(struct pprof *pprof)
{
	const struct stackpipe_profile *profile = pprof->profile;
	pprof->stacks = measure_stacks(&pprof->arena, profile, nullptr);
	if (!pprof->stacks.extents || !blob_set_reset(&pprof->extra_strings))
		return -ENOMEM;

	int err = write_sample_types(pprof);
	if (!err)
		err = pprof->datadog ? write_each_sample(pprof) : write_summed_samples(pprof);
	if (!err)
		err = write_mappings(pprof);
	for (uint32_t id = 1; !err && id < profile->frame_count; id++)
		err = write_location(pprof, id);
	for (uint32_t id = 1; !err && id < profile->function_count; id++)
		err = write_function(pprof, id);
	if (!err)
		err = write_strings(pprof);
	return err ? err : write_trailer(pprof);
}

int encode_pprof(const struct stackpipe_profile *profile, struct stackpipe_output *output)
{
	struct pprof pprof = {
		.profile = profile,
		.output = output,
		.datadog = output->dialect == STACKPIPE_DIALECT_DATADOG,
	};
	int err = write_profile(&pprof);
	arena_free(&pprof.arena);
	blob_set_free(&pprof.label_identities);
	blob_set_free(&pprof.extra_strings);
	vector_free(&pprof.comments);
	buffer_free(&pprof.text);
	return err;
}
