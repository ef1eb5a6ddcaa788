/* Plain stack samples, with their own sample types, mappings and inlined frames. */
#include "base/limits.h"
#include "normalizer/normalizer.h"

static struct stackpipe_value_type intern_value_type(struct stackpipe_normalizer *normalizer,
						     struct stackpipe_value_type raw)
{
	uint32_t type = intern_raw_string(normalizer, raw.type);
	return (struct stackpipe_value_type){ type, intern_raw_string(normalizer, raw.unit) };
}

static uint32_t find_sample_type(const struct stackpipe_metadata *metadata, uint32_t name)
{
	uint32_t column = 0;
	while (column < metadata->sample_type_count && metadata->sample_types[column].type != name)
		column++;
	return column;
}

static int set_sample_types(struct stackpipe_normalizer *normalizer)
{
	const struct stackpipe_info *info = &normalizer->info;
	struct stackpipe_metadata *metadata = &normalizer->builder.metadata;
	uint32_t count = vector_get_count(&normalizer->tables.sample_types);
	if (!count)
		return INVALID(normalizer, "the profile has no sample type");
	if (count > STACKPIPE_MAX_SAMPLE_TYPES)
		return TOO_BIG(normalizer, "the profile has %u sample types, over the limit of %d",
			       count, STACKPIPE_MAX_SAMPLE_TYPES);

	metadata->sample_type_count = count;
	for (uint32_t i = 0; i < count; i++) {
		struct stackpipe_value_type raw = normalizer->tables.sample_types.items[i];
		if (!raw.type)
			return INVALID(normalizer, "sample type %u has no name", i);
		metadata->sample_types[i] = intern_value_type(normalizer, raw);
	}

	uint32_t preferred = intern_raw_string(normalizer, info->default_sample_type);
	uint32_t column = find_sample_type(metadata, preferred);
	/* Outputs select a type by name, so the default must be the first with its name. */
	metadata->default_sample_type =
		column < count ? column
			       : find_sample_type(metadata, metadata->sample_types[count - 1].type);
	metadata->period = info->interval;
	metadata->period_type = info->period_type.type
					? intern_value_type(normalizer, info->period_type)
					: metadata->sample_types[count - 1];
	metadata->drop_frames = intern_raw_string(normalizer, info->drop_frames);
	metadata->keep_frames = intern_raw_string(normalizer, info->keep_frames);
	metadata->doc_url = intern_raw_string(normalizer, info->doc_url);
	return normalizer->error.code;
}

static int add_mappings(struct stackpipe_normalizer *normalizer)
{
	vector_reset_zeroed(&normalizer->mapping_ids, 1);
	VECTOR_FOR_EACH(raw, &normalizer->tables.mappings) {
		struct stackpipe_mapping mapping = *raw;
		bool is_known = raw->file <
				get_raw_string_count(
					normalizer); /* or intern_raw_string() records the error */
		mapping.file =
			(is_known ? intern_raw_file : intern_raw_string)(normalizer, raw->file);
		mapping.build_id = intern_raw_string(normalizer, raw->build_id);
		vector_push(&normalizer->mapping_ids,
			    ROW_INTERN(&normalizer->builder.mappings, &mapping));
	}
	return vector_has_failed(&normalizer->mapping_ids) ? error_set_no_memory(&normalizer->error)
							   : 0;
}

/* Stands for the frame of a location that `ignore_paths` covers. */
static constexpr uint32_t IGNORED_FRAME = UINT32_MAX;

/* A position with no column is not mapped: in a minified script, its line identifies nothing. */
static bool is_mappable(const struct stackpipe_normalizer *normalizer,
			const struct stackpipe_source_line *raw)
{
	return normalizer->options.source_map_count && raw->file && raw->line && raw->column;
}

static void apply_source_map(struct stackpipe_normalizer *normalizer,
			     const struct stackpipe_source_line *raw,
			     struct stackpipe_function *function, struct stackpipe_line *line,
			     uint32_t *frame_flags)
{
	struct original original = {};
	struct mapped_script *script =
		map_position(normalizer, raw->file, raw->line, raw->column, &original, frame_flags);
	if (!script)
		return;
	line->line = original.line;
	line->column = original.column;
	function->file = intern_source_file(normalizer, script, original.source);
	function->start_line = raw->start_line == raw->line ? original.line : 0;
	/* Within a function's body, a mapping's name is that of a callee or a variable. */
	if (raw->start_line && raw->start_line != raw->line)
		return;
	uint32_t anonymous_line, anonymous_column;
	text_t name = get_raw_string(normalizer, function->name ? raw->name : 0)->text;
	if (original.name)
		function->name = builder_intern_string(
			&normalizer->builder, blob_set_get(&script->map->strings, original.name));
	else if (!name.size || parse_anonymous_name(name, &anonymous_line, &anonymous_column))
		function->name = intern_anonymous_name(normalizer, original.line, original.column);
}

static uint32_t add_frame(struct stackpipe_normalizer *normalizer,
			  const struct stackpipe_location *location)
{
	struct builder *builder = &normalizer->builder;
	const struct stackpipe_source_line *lines = (const void *)(location + 1);
	struct stackpipe_frame frame = {
		.address = location->address,
		.mapping = normalizer->mapping_ids.items[location->mapping],
		.type = location->type,
		.flags = location->flags & STACKPIPE_FOLDED,
	};
	for (uint32_t i = location->line_count; i--;) {
		if (lines[i].file >= get_raw_string_count(normalizer))
			return intern_raw_string(normalizer, lines[i].file); /* records the error */
		if (normalizer->options.ignore_path_count && is_ignored(normalizer, lines[i].file))
			return IGNORED_FRAME;

		struct stackpipe_function function = { .start_line = lines[i].start_line };
		function.name = intern_raw_string(normalizer, lines[i].name);
		function.system_name = intern_raw_string(normalizer, lines[i].system_name);
		function.file = intern_raw_file(normalizer, lines[i].file);
		/* Both formats need a function to be more than the empty entry. */
		if (!function.name && !function.system_name && !function.file)
			function.name = builder_intern_string(builder, TEXT("(unknown)"));
		struct stackpipe_line line = { 0, lines[i].line, lines[i].column, frame.line };
		if (is_mappable(normalizer, &lines[i]))
			apply_source_map(normalizer, &lines[i], &function, &line, &frame.flags);
		line.function = builder_intern_function(builder, function);
		frame.line = builder_intern_line(builder, line);
	}
	/* Frame 0 means none, and pprof cannot refer to it. */
	if (is_all_zero(&frame, sizeof(frame)))
		frame.type = STACKPIPE_FRAME_NATIVE;
	return builder_intern_frame(builder, frame);
}

/* Records which script a sample counts towards if `location` is its leaf. */
static void add_location_script(struct stackpipe_normalizer *normalizer,
				const struct stackpipe_location *location)
{
	const struct stackpipe_source_line *line = (const void *)(location + 1);
	bool has_script = location->line_count && is_mappable(normalizer, line);
	if (!vector_push(&normalizer->location_scripts, has_script ? line->file : 0))
		error_record(&normalizer->error, ENOMEM, "out of memory");
}

static void add_script_weight(struct stackpipe_normalizer *normalizer, uint32_t leaf_location,
			      int64_t value)
{
	uint32_t script = normalizer->location_scripts.items[leaf_location - 1];
	if (!script || value <= 0)
		return;
	int64_t *weight = &get_mapped_script(normalizer, script)->weight;
	*weight = checked_add(&normalizer->builder, *weight, value);
}

static int add_locations(struct stackpipe_normalizer *normalizer)
{
	u32_vector *frames = &normalizer->frame_ids;
	vector_clear(frames);
	vector_clear(&normalizer->location_scripts);
	const struct buffer *table = &normalizer->raw[RAW_LOCATIONS];
	for (text_t rest = { table->data, table->size }; rest.size;) {
		const struct stackpipe_location *location = (const void *)rest.data;
		uint32_t id = vector_get_count(frames) + 1;
		size_t size = sizeof(*location) +
			      location->line_count * sizeof(struct stackpipe_source_line);
		if (size > rest.size)
			return INVALID(normalizer, "location %u is truncated", id);
		if (location->mapping >= vector_get_count(&normalizer->mapping_ids) ||
		    location->type >= STACKPIPE_FRAME_TYPE_COUNT)
			return INVALID(normalizer,
				       "location %u has an unknown mapping %u or type %u", id,
				       location->mapping, location->type);
		if (!vector_push(frames, add_frame(normalizer, location)))
			return error_set_no_memory(&normalizer->error);
		if (normalizer->options.source_map_count)
			add_location_script(normalizer, location);
		rest = text_skip(rest, size);
	}
	return normalizer->error.code;
}

/* Neighbouring samples share most of their stacks, so the last one's prefixes are kept. */
struct last_stack {
	const uint32_t *end; /* of its locations, where the root is */
	uint32_t depth;
	uint32_t *prefixes; /* the stack id of the first i frames from the root */
};

/* Returns 1, or 0 if `ignore_paths` covers the stack, or a negative errno. */
static int intern_stack(struct stackpipe_normalizer *normalizer, struct last_stack *last,
			const uint32_t *end, uint32_t depth)
{
	const uint32_t *frames = normalizer->frame_ids.items;
	uint32_t location_count = vector_get_count(&normalizer->frame_ids);
	uint32_t shared = 0;
	for (uint32_t max_shared = MIN(depth, last->depth);
	     shared < max_shared && *(end - shared - 1) == *(last->end - shared - 1);)
		shared++;

	last->end = end;
	for (last->depth = shared; last->depth < depth; last->depth++) {
		uint32_t location = *(end - last->depth - 1);
		if (location - 1 >= location_count)
			return INVALID(normalizer, "location %u was never added", location);
		if (frames[location - 1] == IGNORED_FRAME)
			return 0;
		last->prefixes[last->depth + 1] =
			chain_intern(&normalizer->builder.stacks, last->prefixes[last->depth],
				     frames[location - 1]);
	}
	return 1;
}

static int add_samples(struct stackpipe_normalizer *normalizer)
{
	struct builder *builder = &normalizer->builder;
	struct stackpipe_metadata *metadata = &builder->metadata;
	size_t values_size = metadata->sample_type_count * sizeof(int64_t);
	/* Only the pages that a deep stack reaches are ever touched. */
	struct last_stack last = { .prefixes = buffer_reserve(&normalizer->walk_stack,
							      (MAX_DEPTH + 1) * sizeof(uint32_t)) };
	if (!last.prefixes)
		return error_set_no_memory(&normalizer->error);
	last.prefixes[0] = 0;

	text_t rest = buffer_get_text(&normalizer->raw[RAW_SAMPLES]);
	for (uint32_t index = 0; rest.size; index++) {
		struct stackpipe_stack_sample sample = {};
		int64_t values[STACKPIPE_MAX_SAMPLE_TYPES];
		if (rest.size >= sizeof(sample))
			memcpy(&sample, rest.data, sizeof(sample));
		size_t size = sizeof(sample) + values_size + sample.depth * sizeof(uint32_t);
		if (size > rest.size || sample.timestamp_nanos < 0)
			return INVALID(normalizer,
				       "sample %u is truncated, or has a negative timestamp",
				       index);
		if (sample.depth > MAX_DEPTH)
			return TOO_BIG(normalizer,
				       "sample %u, with %u frames, is deeper than the limit of %d",
				       index, sample.depth, MAX_DEPTH);
		memcpy(values, rest.data + sizeof(sample), values_size);
		rest = text_skip(rest, size);

		int is_kept =
			intern_stack(normalizer, &last, (const void *)rest.data, sample.depth);
		if (is_kept < 0)
			return is_kept;
		if (!is_kept) {
			metadata->ignored_weight =
				checked_add(builder, metadata->ignored_weight,
					    values[metadata->default_sample_type]);
			continue;
		}
		if (normalizer->options.source_map_count && sample.depth)
			add_script_weight(normalizer, *(last.end - sample.depth),
					  values[metadata->default_sample_type]);
		/* Samples with timestamps imply a timeline. */
		if (sample.timestamp_nanos)
			metadata->flags |= STACKPIPE_TIMELINE;
		normalizer->stack_frames += sample.depth;
		builder_add_sample(
			builder,
			(struct stackpipe_sample){ last.prefixes[sample.depth],
						   intern_label_set(normalizer, sample.labels),
						   sample.timestamp_nanos },
			values);
	}
	return normalizer->error.code;
}

int normalize_stacks(struct stackpipe_normalizer *normalizer)
{
	if (set_sample_types(normalizer) || add_mappings(normalizer) || add_locations(normalizer))
		return normalizer->error.code;
	return add_samples(normalizer);
}
