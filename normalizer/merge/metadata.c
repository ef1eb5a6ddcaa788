#include "normalizer/merge/metadata.h"

static bool has_resource_attribute(const struct merge_input *input,
				   const struct stackpipe_label *common)
{
	const struct stackpipe_profile *profile = input->profile;
	const struct blob_set *strings = &input->builder->strings;
	FOR_EACH_LABEL(label, profile, profile->metadata->resource) {
		if (label->kind == common->kind && label->number == common->number &&
		    text_equal(blob_set_get(strings, common->key),
			       profile_get_text(profile, label->key)) &&
		    text_equal(blob_set_get(strings, common->text),
			       profile_get_text(profile, label->text)))
			return true;
	}
	return false;
}

static void keep_common_resource(struct merge_input *input)
{
	struct merge *merge = input->merge;
	uint32_t count = 0;
	VECTOR_FOR_EACH(label, &merge->resource) {
		if (has_resource_attribute(input, label))
			merge->resource.items[count++] = *label;
	}
	vector_truncate(&merge->resource, count);
}

static void initialize_metadata(struct merge_input *input)
{
	const struct stackpipe_metadata *own = input->profile->metadata;
	struct stackpipe_metadata *merged = &input->builder->metadata;
	merged->kind = own->kind;
	merged->drop_frames = merge_intern_string(input, own->drop_frames);
	merged->keep_frames = merge_intern_string(input, own->keep_frames);
	merged->doc_url = merge_intern_string(input, own->doc_url);
	FOR_EACH_LABEL(label, input->profile, own->resource)
		vector_push(&input->merge->resource, merge_translate_label(input, *label));
}

static void add_comments_and_scripts(struct merge_input *input)
{
	const struct stackpipe_profile *profile = input->profile;
	struct merge *merge = input->merge;
	for (uint32_t i = 0; i < profile->comment_count; i++)
		blob_intern(&merge->comments, profile_get_text(profile, profile->comments[i]));

	for (uint32_t i = 0; i < profile->script_count; i++) {
		struct stackpipe_script key = { merge_intern_string(input,
								    profile->scripts[i].name),
						profile->scripts[i].verdict, 0 };
		uint32_t id = ROW_INTERN(&merge->script_keys, &key);
		if (id == vector_get_count(&merge->script_weights))
			vector_push(&merge->script_weights, 0);
		if (vector_has_failed(&merge->script_weights))
			return;
		int64_t *weight = &merge->script_weights.items[id];
		*weight = checked_add(input->builder, *weight, profile->scripts[i].weight);
	}
}

void merge_add_metadata(struct merge_input *input)
{
	const struct stackpipe_metadata *own = input->profile->metadata;
	struct builder *builder = input->builder;
	struct stackpipe_metadata *merged = &builder->metadata;

	(input->merge->profile_count ? keep_common_resource : initialize_metadata)(input);
	add_comments_and_scripts(input);
	merged->flags |= own->flags;
	merged->time_nanos = MAX(merged->time_nanos, own->time_nanos);
	if (own->start_time_nanos &&
	    (!merged->start_time_nanos || own->start_time_nanos < merged->start_time_nanos))
		merged->start_time_nanos = own->start_time_nanos;
	merged->weight = checked_add(builder, merged->weight, own->weight);
	merged->idle_weight = checked_add(builder, merged->idle_weight, own->idle_weight);
	merged->ignored_weight = checked_add(builder, merged->ignored_weight, own->ignored_weight);
}
