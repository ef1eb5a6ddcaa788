#include "normalizer/merge/merge.h"

#include <stdio.h>

#include "normalizer/merge/frames.h"
#include "normalizer/merge/metadata.h"
#include "normalizer/merge/samples.h"
#include "normalizer/merge/types.h"

/* Returns whether `id` is among the first `known_count` ids. A new id is inserted. */
static bool is_repeated_id(struct merge *merge, const uint8_t *id, uint32_t known_count)
{
	uint32_t row = row_intern(&merge->profile_ids, id, STACKPIPE_ID_SIZE);
	return row && row < known_count;
}

/* Returns 1 if every member is a repeat. */
static int add_bundle(struct merge_input *input, uint32_t known_id_count, struct error *error)
{
	int result = 1;
	int64_t matched_period = input->profile->metadata->period;
	input->merge->depends_on_order = true;
	for (struct member member = {}; result >= 0 && member.end < input->profile->sample_count;) {
		member = member_from_bundle(input->profile, member.end);
		if (is_repeated_id(input->merge, member.id, known_id_count))
			continue;
		if (member.period != matched_period &&
		    merge_match_types(input, member.period, error))
			return error->code;
		matched_period = member.period;
		result = merge_add_member(input, &member, error);
	}
	return result;
}

static int initialize_merge(struct merge *merge, uint32_t type_count, struct error *error)
{
	bool is_ready = !builder_reset(&merge->builder, error) &&
			row_set_reset(&merge->sample_keys, sizeof(struct stackpipe_sample)) &&
			row_set_reset(&merge->script_keys, sizeof(struct stackpipe_script)) &&
			row_set_reset(&merge->mapping_keys, sizeof(struct mapping_key)) &&
			row_set_reset(&merge->profile_ids, STACKPIPE_ID_SIZE) &&
			blob_set_reset(&merge->dropped_types) && blob_set_reset(&merge->comments) &&
			vector_reset_zeroed(&merge->mapping_ids, 1) &&
			vector_reset_zeroed(&merge->script_weights, 1) &&
			vector_reset_zeroed(&merge->sums, type_count);
	return is_ready ? 0 : error_set_no_memory(error);
}

static int allocate_id_maps(struct merge_input *input, struct error *error)
{
	const struct stackpipe_profile *profile = input->profile;
	const uint32_t counts[TABLE_COUNT] = {
		[TABLE_STRINGS] = profile->string_count,
		[TABLE_FUNCTIONS] = profile->function_count,
		[TABLE_LINES] = profile->line_count,
		[TABLE_MAPPINGS] = profile->mapping_count,
		[TABLE_FRAMES] = profile->frame_count,
		[TABLE_STACKS] = profile->stack_count,
		[TABLE_LABEL_LISTS] = profile->label_list_count,
	};
	for (int table = 0; table < TABLE_COUNT; table++) {
		input->ids[table] =
			vector_reset_zeroed(&input->merge->id_maps[table], counts[table]);
		if (!input->ids[table])
			return error_set_no_memory(error);
	}
	return 0;
}

static int check_allocations(struct merge *merge, struct error *error)
{
	bool has_failed =
		row_set_has_failed(&merge->profile_ids) ||
		row_set_has_failed(&merge->sample_keys) ||
		row_set_has_failed(&merge->script_keys) ||
		row_set_has_failed(&merge->mapping_keys) ||
		vector_has_failed(&merge->mapping_ids) || vector_has_failed(&merge->sums) ||
		vector_has_failed(&merge->script_weights) || vector_has_failed(&merge->resource) ||
		blob_set_has_failed(&merge->dropped_types) || blob_set_has_failed(&merge->comments);
	return has_failed ? error_set_no_memory(error) : builder_check(&merge->builder, error);
}

int merge_add(struct merge *merge, const struct stackpipe_profile *profile, struct error *error)
{
	struct merge_input input = { .merge = merge,
				     .builder = &merge->builder,
				     .profile = profile };
	if (allocate_id_maps(&input, error))
		return error->code;
	if (!merge->profile_count) {
		if (initialize_merge(merge, profile->metadata->sample_type_count, error))
			return error->code;
		merge_initialize_types(&input);
	}
	uint32_t known_id_count = row_set_get_count(&merge->profile_ids);
	if (is_repeated_id(merge, profile->metadata->id, known_id_count))
		return 1;

	if (merge_match_types(&input, profile->metadata->period, error))
		return error->code;
	merge_add_frames(&input);
	struct member whole = member_from_profile(profile);
	int result = profile_is_bundle(profile) ? add_bundle(&input, known_id_count, error)
						: merge_add_member(&input, &whole, error);
	if (!result) {
		merge_add_metadata(&input);
		merge->profile_count++;
	}
	return result >= 0 && check_allocations(merge, error) ? error->code : result;
}

int merge_skip(struct merge *merge, const struct stackpipe_profile *profile, struct error *error)
{
	struct blob_set *types = &merge->skipped_types;
	if (!blob_set_get_count(types) && !blob_set_reset(types))
		return error_set_no_memory(error);
	for (uint32_t i = 0; i < profile->metadata->sample_type_count; i++)
		blob_intern(types,
			    profile_get_text(profile, profile->metadata->sample_types[i].type));
	return blob_set_has_failed(types) ? error_set_no_memory(error) : 0;
}

int merge_add_ids(struct merge *merge, text_t ids, struct error *error)
{
	for (size_t offset = 0; offset < ids.size; offset += STACKPIPE_ID_SIZE)
		row_intern(&merge->profile_ids, ids.data + offset, STACKPIPE_ID_SIZE);
	return row_set_has_failed(&merge->profile_ids) ? error_set_no_memory(error) : 0;
}

static void format_types(const struct blob_set *types, char *list, size_t size)
{
	*list = '\0';
	for (uint32_t id = 1; id < blob_set_get_count(types); id++) {
		size_t used = strlen(list);
		snprintf(list + used, size - used, "%s%s", used ? ", " : "",
			 blob_set_get(types, id).data);
	}
}

void merge_format_dropped_types(const struct merge *merge, char *list, size_t size)
{
	format_types(&merge->dropped_types, list, size);
}

void merge_format_skipped_types(const struct merge *merge, char *list, size_t size)
{
	format_types(&merge->skipped_types, list, size);
}

void merge_free(struct merge *merge)
{
	builder_free(&merge->builder);
	row_set_free(&merge->sample_keys);
	vector_free(&merge->sums);
	row_set_free(&merge->profile_ids);
	snapshots_free(&merge->snapshots);
	chunks_free(&merge->chunks);
	blob_set_free(&merge->dropped_types);
	blob_set_free(&merge->skipped_types);
	row_set_free(&merge->mapping_keys);
	vector_free(&merge->mapping_ids);
	blob_set_free(&merge->comments);
	vector_free(&merge->resource);
	row_set_free(&merge->script_keys);
	vector_free(&merge->script_weights);
	for (int table = 0; table < TABLE_COUNT; table++)
		vector_free(&merge->id_maps[table]);
	buffer_free(&merge->process_key);
	*merge = (struct merge){};
}
