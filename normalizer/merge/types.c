#include "normalizer/merge/types.h"

#include "profile/units.h"

/* A multiple of a unit. A `factor` of 0 means that it is unknown. */
struct quantity {
	int64_t factor;
	uint32_t unit; /* a merged string */
};

static struct stackpipe_value_type intern_value_type(struct merge_input *input,
						     struct stackpipe_value_type type)
{
	uint32_t name = merge_intern_string(input, type.type);
	return (struct stackpipe_value_type){ name, merge_intern_string(input, type.unit) };
}

static int64_t get_unit_ratio(const struct builder *builder, uint32_t from, uint32_t to)
{
	if (from == to)
		return 1;
	return unit_get_ratio(blob_set_get(&builder->strings, from),
			      blob_set_get(&builder->strings, to));
}

static void scale_pending_values(struct builder *builder, pending_value_vector *values,
				 uint32_t type, int64_t factor)
{
	VECTOR_FOR_EACH(pending, values) {
		if (pending->index % builder->metadata.sample_type_count == type)
			pending->value = checked_multiply(builder, pending->value, factor);
	}
}

/* Multiplies every value of `type` that has been added. */
static void scale_column(struct merge *merge, uint32_t type, int64_t factor)
{
	struct builder *builder = &merge->builder;
	size_t count = merge->sums.bytes.size / sizeof(int64_t);
	for (size_t i = type; i < count; i += builder->metadata.sample_type_count)
		merge->sums.items[i] = checked_multiply(builder, merge->sums.items[i], factor);
	VECTOR_FOR_EACH(snapshot, &merge->snapshots.latest)
		scale_pending_values(builder, &snapshot->values, type, factor);
	VECTOR_FOR_EACH(chunk, &merge->chunks)
		scale_pending_values(builder, &chunk->values, type, factor);
}

/* Converts the merged column and the input's to the finer of two units, so nothing is rounded. */
static bool convert_to_common_unit(struct merge_input *input, uint32_t index,
				   struct quantity merged, struct quantity own)
{
	struct builder *builder = input->builder;
	int64_t merged_ratio = get_unit_ratio(builder, merged.unit, own.unit);
	uint32_t unit = merged_ratio > 1 ? own.unit : merged.unit;
	int64_t own_ratio = get_unit_ratio(builder, own.unit, unit);
	if (!own_ratio || !merged.factor || !own.factor)
		return false;
	int64_t merged_scale = checked_multiply(builder, merged.factor, MAX(merged_ratio, 1));
	if (merged_scale != 1)
		scale_column(input->merge, index, merged_scale);
	builder->metadata.sample_types[index].unit = unit;
	input->scales[index] = checked_multiply(builder, own.factor, own_ratio);
	return true;
}

/* V8's `sample` is not weighted: its period is measured, and `wall` is its weighted form. */
static bool needs_period(const struct builder *builder, struct stackpipe_value_type type)
{
	text_t name = blob_set_get(&builder->strings, type.type);
	return TEXT_IS(name, "samples") &&
	       sample_type_is_sample_count(name, blob_set_get(&builder->strings, type.unit));
}

/* Returns what one value of `type` stands for. A period in events has the event as its unit. */
static struct quantity get_weight(const struct builder *builder, struct stackpipe_value_type type,
				  struct stackpipe_value_type period_type, int64_t period)
{
	if (!needs_period(builder, type))
		return (struct quantity){ 1, type.unit };
	text_t unit = blob_set_get(&builder->strings, type.unit);
	/* The OTLP encoder writes an unknown period as 1. */
	if ((period_type.type == type.type && period == 1) ||
	    unit_get_scale(unit_get_size(unit)) < 1)
		return (struct quantity){};
	bool counts_events =
		unit_get_size(blob_set_get(&builder->strings, period_type.unit)).dimension ==
		COUNT_DIMENSION;
	return (struct quantity){ period, counts_events ? period_type.type : period_type.unit };
}

static bool are_equal(struct builder *builder, struct quantity a, struct quantity b)
{
	return checked_multiply(builder, a.factor, get_unit_ratio(builder, a.unit, b.unit)) ==
		       b.factor ||
	       checked_multiply(builder, b.factor, get_unit_ratio(builder, b.unit, a.unit)) ==
		       a.factor;
}

/* Counts of samples at different periods are converted to the period's unit. */
static bool match_type(struct merge_input *input, uint32_t index, struct stackpipe_value_type type,
		       int64_t period)
{
	struct merge *merge = input->merge;
	struct builder *builder = input->builder;
	const struct stackpipe_metadata *metadata = &builder->metadata;
	struct stackpipe_value_type merged_type = metadata->sample_types[index];
	if (merged_type.type != type.type)
		return false;
	struct quantity merged = { 1, merged_type.unit }, own = { 1, type.unit };
	bool merged_is_count = needs_period(builder, merged_type);
	bool own_is_count = needs_period(builder, type);
	if (!merged_is_count && !own_is_count)
		return convert_to_common_unit(input, index, merged, own);

	struct quantity merged_weight =
		get_weight(builder, merged_type, metadata->period_type, metadata->period);
	struct quantity own_weight =
		get_weight(builder, type,
			   intern_value_type(input, input->profile->metadata->period_type), period);
	if (merged_is_count && own_is_count &&
	    (!merged_weight.factor || !own_weight.factor ||
	     are_equal(builder, merged_weight, own_weight))) {
		merge->has_unknown_period |= !own_weight.factor;
		merge->depends_on_order |=
			merge->has_unknown_period && (merged_weight.factor || own_weight.factor);
		return convert_to_common_unit(input, index, merged, own);
	}
	if (merge->has_unknown_period ||
	    !convert_to_common_unit(input, index, merged_weight, own_weight))
		return false;
	merge->notes |= MERGE_WEIGHTED_BY_PERIOD;
	return true;
}

/* Returns the merged types that the input has, and records the other types of both as dropped. */
static uint32_t find_columns(struct merge_input *input, int64_t period)
{
	const struct stackpipe_metadata *own = input->profile->metadata;
	const struct stackpipe_metadata *merged = &input->builder->metadata;
	const struct blob_set *strings = &input->builder->strings;
	struct blob_set *dropped_types = &input->merge->dropped_types;
	uint32_t matched = 0;

	for (uint32_t column = 0; column < own->sample_type_count; column++) {
		struct stackpipe_value_type type =
			intern_value_type(input, own->sample_types[column]);
		uint32_t i = 0;
		while (i < merged->sample_type_count &&
		       (matched >> i & 1 || !match_type(input, i, type, period)))
			i++;
		if (i < merged->sample_type_count) {
			matched |= 1u << i;
			input->columns[i] = column;
		} else {
			blob_intern(dropped_types, blob_set_get(strings, type.type));
		}
	}
	for (uint32_t i = 0; i < merged->sample_type_count; i++) {
		if (!(matched >> i & 1))
			blob_intern(dropped_types,
				    blob_set_get(strings, merged->sample_types[i].type));
	}
	return matched;
}

static void keep_larger_period(struct merge_input *input, int64_t period)
{
	struct builder *builder = input->builder;
	struct stackpipe_metadata *merged = &builder->metadata;
	if (!period)
		return;
	struct stackpipe_value_type type =
		intern_value_type(input, input->profile->metadata->period_type);
	if (!merged->period)
		merged->period_type = type;
	int64_t ratio = get_unit_ratio(builder, merged->period_type.unit, type.unit);
	if (ratio > 1) {
		merged->period = checked_multiply(builder, merged->period, ratio);
		merged->period_type.unit = type.unit;
	}
	period = checked_multiply(builder, period,
				  get_unit_ratio(builder, type.unit, merged->period_type.unit));
	merged->period = MAX(merged->period, period);
	/* A period in another dimension than the first one is ignored. */
	input->merge->depends_on_order |= !period;
}

static int set_no_common_type_error(const struct merge_input *input, struct error *error)
{
	const struct stackpipe_profile *profile = input->profile;
	const struct builder *builder = input->builder;
	struct stackpipe_value_type own =
		profile->metadata->sample_types[profile->metadata->default_sample_type];
	struct stackpipe_value_type merged =
		builder->metadata.sample_types[__builtin_ctz(input->merge->common_types)];
	text_t own_name = profile_get_text(profile, own.type);
	text_t merged_name = blob_set_get(&builder->strings, merged.type);
	if (!text_equal(own_name, merged_name))
		return error_set(error, EDOM, "no sample type in common (%.*s against %.*s)",
				 TEXT_ARGS(own_name), TEXT_ARGS(merged_name));
	return error_set(
		error, EDOM,
		"no sample type in common (the units or periods of %.*s do not convert: %.*s against %.*s)",
		TEXT_ARGS(own_name), TEXT_ARGS(profile_get_text(profile, own.unit)),
		TEXT_ARGS(blob_set_get(&builder->strings, merged.unit)));
}

void merge_initialize_types(struct merge_input *input)
{
	const struct stackpipe_metadata *own = input->profile->metadata;
	struct stackpipe_metadata *merged = &input->builder->metadata;
	merged->sample_type_count = own->sample_type_count;
	merged->default_sample_type = own->default_sample_type;
	for (uint32_t i = 0; i < own->sample_type_count; i++)
		merged->sample_types[i] = intern_value_type(input, own->sample_types[i]);
	merged->period_type = intern_value_type(input, own->period_type);
	input->merge->common_types = UINT32_MAX;
}

int merge_match_types(struct merge_input *input, int64_t period, struct error *error)
{
	struct merge *merge = input->merge;
	uint32_t common_types = merge->common_types & find_columns(input, period);
	if (builder_check(input->builder, error))
		return error->code;
	if (!common_types)
		return set_no_common_type_error(input, error);
	merge->common_types = common_types;
	keep_larger_period(input, period);
	return 0;
}
