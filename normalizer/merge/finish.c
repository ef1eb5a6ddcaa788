/* Turns the sums of a merge into a profile, in place. */
#include "normalizer/merge/iterations.h"
#include "normalizer/merge/merge.h"
#include "normalizer/merge/samples.h"

/* Moves the types that are kept to the front, and returns the old index of each. */
static void keep_common_types(struct merge *merge, uint32_t columns[STACKPIPE_MAX_SAMPLE_TYPES])
{
	struct stackpipe_metadata *metadata = &merge->builder.metadata;
	uint32_t count = 0, preferred = UINT32_MAX;
	bool period_type_dropped = false;
	for (uint32_t i = 0; i < metadata->sample_type_count; i++) {
		if (!(merge->common_types >> i & 1)) {
			period_type_dropped |=
				metadata->sample_types[i].type == metadata->period_type.type;
			continue;
		}
		if (i == metadata->default_sample_type)
			preferred = count;
		columns[count] = i;
		metadata->sample_types[count++] = metadata->sample_types[i];
	}
	metadata->sample_type_count = count;
	metadata->default_sample_type = MIN(preferred, count - 1);
	if (period_type_dropped && count &&
	    metadata->sample_types[count - 1].unit == metadata->period_type.unit)
		metadata->period_type = metadata->sample_types[count - 1];
}

static void finish_samples(struct merge *merge, bool keeps_zeros)
{
	struct builder *builder = &merge->builder;
	uint32_t stride = builder->metadata.sample_type_count;
	uint32_t columns[STACKPIPE_MAX_SAMPLE_TYPES] = {};
	keep_common_types(merge, columns);

	size_t types = builder->metadata.sample_type_count, kept = 0;
	struct stackpipe_sample *samples =
		ROW_SET_ROWS(&merge->sample_keys, struct stackpipe_sample);
	int64_t *sums = merge->sums.items;
	for (size_t id = 0; id < row_set_get_count(&merge->sample_keys); id++) {
		int64_t *values = sums + kept * types;
		for (size_t i = 0; i < types; i++)
			values[i] = sums[id * stride + columns[i]];
		if (keeps_zeros || !is_all_zero(values, types * sizeof(*values)))
			samples[kept++] = samples[id];
	}
	builder->samples.bytes = buffer_take(&merge->sample_keys.rows);
	builder->samples.bytes.size = kept * sizeof(*samples);
	builder->values.bytes = buffer_take(&merge->sums.bytes);
	builder->values.bytes.size = kept * types * sizeof(*sums);
}

/* Strings are renumbered table by table, so their order does not depend on how the inputs were
 * divided among workers. */
struct string_renumbering {
	struct builder *builder;
	struct blob_set old;
};

static void renumber_string(struct string_renumbering *strings, uint32_t *id)
{
	*id = blob_intern(&strings->builder->strings, blob_set_get(&strings->old, *id));
}

static void renumber_type(struct string_renumbering *strings, struct stackpipe_value_type *type)
{
	renumber_string(strings, &type->type);
	renumber_string(strings, &type->unit);
}

static void renumber_label(struct string_renumbering *strings, struct stackpipe_label *label)
{
	renumber_string(strings, &label->key);
	renumber_string(strings, &label->text);
	renumber_string(strings, &label->unit);
}

static void renumber_core(struct string_renumbering *strings)
{
	struct builder *builder = strings->builder;
	struct stackpipe_metadata *metadata = &builder->metadata;
	for (uint32_t i = 0; i < metadata->sample_type_count; i++)
		renumber_type(strings, &metadata->sample_types[i]);
	renumber_type(strings, &metadata->period_type);
	renumber_string(strings, &metadata->drop_frames);
	renumber_string(strings, &metadata->keep_frames);
	renumber_string(strings, &metadata->doc_url);
	for (uint32_t id = 1; id < row_set_get_count(&builder->functions); id++) {
		struct stackpipe_function *function =
			&ROW_SET_ROWS(&builder->functions, struct stackpipe_function)[id];
		renumber_string(strings, &function->name);
		renumber_string(strings, &function->system_name);
		renumber_string(strings, &function->file);
	}
	for (uint32_t id = 1; id < row_set_get_count(&builder->mappings); id++) {
		struct stackpipe_mapping *mapping =
			&ROW_SET_ROWS(&builder->mappings, struct stackpipe_mapping)[id];
		renumber_string(strings, &mapping->file);
		renumber_string(strings, &mapping->build_id);
	}

	/* Labels are interned again, with the same ids, because the resource will look them up. */
	VECTOR(struct stackpipe_label) labels = { .bytes = buffer_take(&builder->labels.rows) };
	bool is_ready = row_set_reset(&builder->labels, sizeof(struct stackpipe_label));
	VECTOR_FOR_EACH(label, &labels) {
		renumber_label(strings, label);
		if (is_ready)
			builder_intern_label(builder, *label);
	}
	vector_free(&labels);
}

static void finish_resource_and_scripts(struct merge *merge, struct string_renumbering *strings)
{
	struct builder *builder = &merge->builder;
	for (uint32_t id = 1; id < blob_set_get_count(&merge->comments); id++)
		vector_push(&builder->comments,
			    blob_intern(&builder->strings, blob_set_get(&merge->comments, id)));
	builder_end_core(builder);

	struct label_builder resource;
	label_builder_begin(&resource);
	VECTOR_FOR_EACH(label, &merge->resource) {
		renumber_label(strings, label);
		label_builder_add(builder, &resource, 0, *label);
	}
	builder->metadata.resource = label_builder_finish(builder, &resource);

	for (uint32_t id = 1; id < row_set_get_count(&merge->script_keys); id++) {
		struct stackpipe_script script =
			ROW_SET_ROWS(&merge->script_keys, struct stackpipe_script)[id];
		renumber_string(strings, &script.name);
		script.weight = merge->script_weights.items[id];
		vector_push(&builder->scripts, script);
	}
}

int merge_finish(struct merge *merge, bool keeps_zeros, struct error *error)
{
	struct builder *builder = &merge->builder;
	if (merge_add_pending_values(merge, error))
		return error->code;
	struct string_renumbering strings = { builder, builder->strings };
	builder->strings = (struct blob_set){};
	if (blob_set_reset(&builder->strings)) {
		finish_samples(merge, keeps_zeros);
		renumber_core(&strings);
	}
	if (!builder_check(builder, error))
		finish_resource_and_scripts(merge, &strings);
	blob_set_free(&strings.old);
	if (builder_finish(builder, error))
		return error->code;
	if (merge->iterations && merge->lacks_iterations)
		merge->notes |= MERGE_DROPPED_ITERATIONS;
	return merge->lacks_iterations ? 0
				       : builder_set_iterations(builder, merge->iterations, error);
}
