#include "normalizer/normalizer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/limits.h"

static constexpr uint32_t KNOWN_INFO_FLAGS =
	STACKPIPE_HAS_CPU_TIME | STACKPIPE_EXACT_INTERVAL | STACKPIPE_REMOVE_IDLE;
static constexpr uint32_t KNOWN_OPTION_FLAGS = STACKPIPE_SAMPLE_PER_CONTEXT | STACKPIPE_KEEP_IDLE;

struct stackpipe_normalizer *stackpipe_normalizer_new(void)
{
	return calloc(1, sizeof(struct stackpipe_normalizer));
}

void normalizer_release(struct stackpipe_normalizer *normalizer)
{
	struct buffer *scratch[] = {
		&normalizer->strings.bytes,
		&normalizer->label_sets.bytes,
		&normalizer->frame_ids.bytes,
		&normalizer->location_scripts.bytes,
		&normalizer->mapping_ids.bytes,
		&normalizer->text_labels.bytes,
		&normalizer->walk_stack,
		&normalizer->node_links,
		&normalizer->item_links,
		&normalizer->path,
		&normalizer->name,
	};
	for (size_t i = 0; i < ARRAY_SIZE(scratch); i++)
		buffer_free(scratch[i]);
	for (int table = 0; table < RAW_TABLE_COUNT; table++)
		buffer_free(&normalizer->raw[table]);
	row_set_free(&normalizer->positions);
	builder_free(&normalizer->builder);
}

void stackpipe_normalizer_free(struct stackpipe_normalizer *normalizer)
{
	if (!normalizer)
		return;
	normalizer_release(normalizer);
	mapper_free(&normalizer->mapper);
	free(normalizer);
}

const char *stackpipe_normalizer_error(const struct stackpipe_normalizer *normalizer)
{
	return normalizer ? normalizer->error.message : "out of memory";
}

int normalizer_add_part(struct stackpipe_normalizer *normalizer, const char *part,
			struct part_header header)
{
	if (header.flags & PART_FIRST) {
		error_clear(&normalizer->error);
		normalizer->raw_size = 0;
		for (int table = 0; table < RAW_TABLE_COUNT; table++)
			buffer_clear(&normalizer->raw[table]);
	}
	if (normalizer->error.code)
		return normalizer->error.code;

	normalizer->raw_size += header.size;
	if (normalizer->raw_size > MAX_RAW_BYTES)
		return TOO_BIG(normalizer,
			       "the raw profile size of %zu bytes is over the limit of 2 GiB",
			       normalizer->raw_size);
	int err = part_read(part, header.size, normalizer->raw, RAW_TABLE_COUNT);
	if (err == -ENOMEM)
		return error_set_no_memory(&normalizer->error);
	return err ? INVALID(normalizer,
			     "a record in a part of %u bytes has an invalid table or size",
			     header.size)
		   : 0;
}

static int check_tables(struct stackpipe_normalizer *normalizer)
{
	static const size_t row_sizes[RAW_TABLE_COUNT] = {
		[RAW_STRINGS] = 1,
		[RAW_LABELS] = sizeof(struct stackpipe_label),
		[RAW_LABEL_SETS] = sizeof(uint32_t),
		[RAW_RESOURCE] = sizeof(struct stackpipe_label),
		[RAW_COMMENTS] = sizeof(uint32_t),
		[RAW_NODES] = sizeof(struct stackpipe_node),
		[RAW_CONTEXTS] = sizeof(struct stackpipe_context),
		[RAW_ALLOCATIONS] = sizeof(struct stackpipe_allocation),
		[RAW_SAMPLE_TYPES] = sizeof(struct stackpipe_value_type),
		[RAW_MAPPINGS] = sizeof(struct stackpipe_mapping),
		[RAW_LOCATIONS] = sizeof(struct stackpipe_location),
		[RAW_SAMPLES] = sizeof(uint32_t),
		[RAW_INFO] = sizeof(struct stackpipe_info),
		[RAW_LINE_HITS] = sizeof(struct stackpipe_line_hits),
		[RAW_SCRIPT_MAPS] = sizeof(struct stackpipe_script_map),
	};
	for (int table = 0; table < RAW_TABLE_COUNT; table++) {
		if (normalizer->raw[table].size % row_sizes[table])
			return INVALID(normalizer,
				       "raw table %d has %zu bytes, which is not a multiple of %zu",
				       table, normalizer->raw[table].size, row_sizes[table]);
	}
	if (vector_get_count(&normalizer->tables.info) != 1)
		return INVALID(normalizer, "the raw profile was not committed");

	const struct stackpipe_info *info = normalizer->tables.info.items;
	if (!kind_get_name(info->kind) || info->flags & ~KNOWN_INFO_FLAGS)
		return INVALID(normalizer, "the profile's kind %u or flags %#x are unknown",
			       info->kind, info->flags);
	if ((info->time_nanos | info->start_time_nanos | info->duration_nanos | info->interval |
	     info->non_js_cpu_nanos) < 0)
		return INVALID(normalizer,
			       "the profile has a negative value among time_nanos %" PRId64
			       ", start_time_nanos %" PRId64 ", duration_nanos %" PRId64
			       ", interval %" PRId64 " and non_js_cpu_nanos %" PRId64,
			       info->time_nanos, info->start_time_nanos, info->duration_nanos,
			       info->interval, info->non_js_cpu_nanos);

	/* Samples of another kind would otherwise be dropped silently. */
	bool is_time = info->kind == STACKPIPE_TIME, is_stacks = info->kind == STACKPIPE_STACKS;
	if ((normalizer->raw[RAW_SAMPLES].size && !is_stacks) ||
	    (normalizer->raw[RAW_NODES].size && is_stacks) ||
	    (normalizer->raw[RAW_CONTEXTS].size && !is_time) ||
	    (normalizer->raw[RAW_LINE_HITS].size && !is_time) ||
	    (normalizer->raw[RAW_ALLOCATIONS].size && (is_time || is_stacks)))
		return INVALID(normalizer, "the %s profile has records of another kind",
			       kind_get_name(info->kind));
	normalizer->info = *info;
	return 0;
}

static void set_metadata(struct stackpipe_normalizer *normalizer)
{
	const struct stackpipe_info *info = &normalizer->info;
	struct builder *builder = &normalizer->builder;
	struct stackpipe_metadata *metadata = &builder->metadata;

	metadata->kind = info->kind;
	metadata->duration_nanos = info->duration_nanos;
	metadata->start_time_nanos = info->start_time_nanos;
	if (!info->start_time_nanos)
		metadata->start_time_nanos = MAX(info->time_nanos - info->duration_nanos, 0);
	int64_t end = checked_add(builder, metadata->start_time_nanos, info->duration_nanos);
	metadata->time_nanos = info->time_nanos || !info->start_time_nanos ? info->time_nanos : end;
	if (normalizer->options.flags & STACKPIPE_SAMPLE_PER_CONTEXT)
		metadata->flags |= STACKPIPE_TIMELINE;
	memcpy(metadata->id, info->id, sizeof(metadata->id));
}

int normalizer_run(struct stackpipe_normalizer *normalizer,
		   const struct stackpipe_text_label *reserved, size_t reserved_count)
{
	struct builder *builder = &normalizer->builder;
	normalizer->stack_frames = 0;
	buffer_clear(&normalizer->path);
	buffer_clear(&normalizer->name);
	if (normalizer->error.code || check_tables(normalizer) || index_strings(normalizer) ||
	    index_label_sets(normalizer) || builder_reset(builder, &normalizer->error))
		return normalizer->error.code;

	set_metadata(normalizer);
	bool is_stacks = normalizer->info.kind == STACKPIPE_STACKS;
	normalizer->uses_source_maps =
		normalizer->options.source_map_count || normalizer->raw[RAW_SCRIPT_MAPS].size;
	if (normalizer->uses_source_maps && scripts_begin(normalizer))
		return normalizer->error.code;
	if (is_stacks ? normalize_stacks(normalizer) : normalize_tree(normalizer))
		return normalizer->error.code;

	VECTOR_FOR_EACH(comment, &normalizer->tables.comments)
		vector_push(&builder->comments, intern_raw_string(normalizer, *comment));
	builder_end_core(builder);
	add_resource(normalizer, reserved, reserved_count);
	if (normalizer->uses_source_maps)
		scripts_finish(normalizer);
	if (normalizer->path.failed || normalizer->name.failed)
		return error_set_no_memory(&normalizer->error);
	if (normalizer->error.code || builder_finish(builder, &normalizer->error))
		return normalizer->error.code;

	struct stackpipe_metadata *metadata = &builder->metadata;
	if (is_stacks)
		metadata->weight = checked_add(builder, metadata->ignored_weight,
					       metadata->totals[metadata->default_sample_type]);
	return 0;
}

int stackpipe_normalize(struct stackpipe_normalizer *normalizer, const void *raw, size_t size,
			const struct stackpipe_options *options,
			const struct stackpipe_profile **profile)
{
	*profile = nullptr;
	if (!normalizer)
		return -ENOMEM;

	error_clear(&normalizer->error);
	if (copy_sized_struct(&normalizer->options, sizeof(normalizer->options), options) ||
	    normalizer->options.flags & ~(uint64_t)KNOWN_OPTION_FLAGS ||
	    normalizer->options.interval_nanos < 0)
		return INVALID(
			normalizer,
			"struct stackpipe_options has an invalid size, unknown flags or a negative interval_nanos");

	struct part_header header = {};
	if (size >= sizeof(header))
		memcpy(&header, raw, sizeof(header));
	if (header.size != size || header.flags != (PART_FIRST | PART_LAST))
		return INVALID(normalizer, "the %zu raw bytes are not a committed profile", size);

	normalizer_add_part(normalizer, raw, header);
	int err = normalizer_run(normalizer, nullptr, 0);
	if (!err)
		*profile = &normalizer->builder.profile;
	return err;
}
