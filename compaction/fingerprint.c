#include "compaction/fingerprint.h"

#include "base/intern.h"
#include "profile/tables.h"

static constexpr uint32_t NO_MAPPING = UINT32_MAX;

/* The hash of each entry of a profile's tables, by id. */
struct hashes {
	const struct stackpipe_profile *profile;
	fingerprint_t *strings, *mappings, *frames, *stacks, *label_lists;
	fingerprint_t *label_values; /* of the values of the first key of each label list */
	uint32_t *first_mappings;    /* the lowest mapping id in each stack */
};

static fingerprint_t hash_memory(const void *data, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, hash_key.seed);
	return (fingerprint_t)hash.high64 << 64 | hash.low64;
}

#define HASH_VALUES(...)                                                                           \
	hash_memory((fingerprint_t[]){ __VA_ARGS__ }, sizeof((fingerprint_t[]){ __VA_ARGS__ }))

static fingerprint_t hash_frame(const struct hashes *hashes, const struct stackpipe_frame *frame)
{
	const struct stackpipe_profile *profile = hashes->profile;
	const fingerprint_t *strings = hashes->strings;
	fingerprint_t hash = HASH_VALUES(frame->address, hashes->mappings[frame->mapping],
					 frame->type, frame->flags);
	for (uint32_t id = frame->line; id; id = profile->lines[id].caller) {
		const struct stackpipe_line *line = &profile->lines[id];
		const struct stackpipe_function *function = &profile->functions[line->function];
		hash = HASH_VALUES(hash, strings[function->name], strings[function->system_name],
				   strings[function->file], function->start_line, line->line,
				   line->column);
	}
	return hash;
}

static void hash_stacks(const struct hashes *hashes)
{
	const struct stackpipe_profile *profile = hashes->profile;
	for (uint32_t id = 1; id < profile->mapping_count; id++) {
		const struct stackpipe_mapping *mapping = &profile->mappings[id];
		hashes->mappings[id] =
			HASH_VALUES(mapping->start, mapping->limit, mapping->offset,
				    hashes->strings[mapping->file],
				    hashes->strings[mapping->build_id], mapping->flags);
	}
	for (uint32_t id = 1; id < profile->frame_count; id++)
		hashes->frames[id] = hash_frame(hashes, &profile->frames[id]);

	hashes->first_mappings[0] = NO_MAPPING;
	for (uint32_t id = 1; id < profile->stack_count; id++) {
		struct stackpipe_link link = profile->stacks[id];
		uint32_t mapping = profile->frames[link.item].mapping;
		hashes->stacks[id] =
			HASH_VALUES(hashes->stacks[link.parent], hashes->frames[link.item]);
		hashes->first_mappings[id] =
			MIN(hashes->first_mappings[link.parent], mapping ? mapping : NO_MAPPING);
	}
}

/* The values of one key are chained, as their order matters. The keys are summed. */
static void hash_label_lists(const struct hashes *hashes)
{
	const struct stackpipe_profile *profile = hashes->profile;
	const fingerprint_t *strings = hashes->strings;
	for (uint32_t id = 1; id < profile->label_list_count; id++) {
		const struct stackpipe_link *link = &profile->label_lists[id];
		const struct stackpipe_label *label = &profile->labels[link->item];
		bool has_next_value = label_get_next_value(profile, link);
		hashes->label_values[id] =
			HASH_VALUES(has_next_value ? hashes->label_values[link->parent] : 0,
				    strings[label->key], label->kind, strings[label->text],
				    strings[label->unit], (uint64_t)label->number);
		hashes->label_lists[id] =
			hashes->label_lists[link->parent] + hashes->label_values[id];
	}
}

/* The hash is linear in the values, so two samples with one key equal their sum. */
static fingerprint_t hash_samples(const struct hashes *hashes)
{
	const struct stackpipe_profile *profile = hashes->profile;
	fingerprint_t sums[STACKPIPE_MAX_SAMPLE_TYPES] = {};
	uint32_t type_count = profile->metadata->sample_type_count, main_mapping = NO_MAPPING;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct stackpipe_sample *sample = &profile->samples[i];
		fingerprint_t key = HASH_VALUES(hashes->stacks[sample->stack],
						hashes->label_lists[sample->labels],
						(uint64_t)sample->timestamp_nanos);
		for (uint32_t type = 0; type < type_count; type++) {
			__int128_t value = stackpipe_values(profile, i)[type];
			sums[type] += (key | 1U) * (fingerprint_t)value;
		}
		main_mapping = MIN(main_mapping, hashes->first_mappings[sample->stack]);
	}
	fingerprint_t values = hash_memory(sums, type_count * sizeof(*sums));
	return HASH_VALUES(values, hashes->mappings[main_mapping == NO_MAPPING ? 0 : main_mapping]);
}

static fingerprint_t hash_metadata(const struct hashes *hashes)
{
	const struct stackpipe_profile *profile = hashes->profile;
	const struct stackpipe_metadata *metadata = profile->metadata;
	const fingerprint_t *strings = hashes->strings;
	fingerprint_t hash = hash_memory(metadata->id, sizeof(metadata->id));
	hash = HASH_VALUES(hash, (uint64_t)metadata->time_nanos,
			   (uint64_t)metadata->start_time_nanos, (uint64_t)metadata->duration_nanos,
			   (uint64_t)metadata->period, strings[metadata->period_type.type],
			   strings[metadata->period_type.unit], metadata->default_sample_type,
			   hashes->label_lists[metadata->resource], strings[metadata->drop_frames],
			   strings[metadata->keep_frames], strings[metadata->doc_url]);
	for (uint32_t i = 0; i < metadata->sample_type_count; i++)
		hash = HASH_VALUES(hash, strings[metadata->sample_types[i].type],
				   strings[metadata->sample_types[i].unit]);
	for (uint32_t i = 0; i < profile->comment_count; i++)
		hash = HASH_VALUES(hash, strings[profile->comments[i]]);
	return hash;
}

int profile_compute_fingerprint(const struct stackpipe_profile *profile, fingerprint_t *fingerprint,
				struct error *error)
{
	size_t hash_count = (size_t)profile->string_count + profile->mapping_count +
			    profile->frame_count + profile->stack_count +
			    (size_t)2 * profile->label_list_count;
	VECTOR(fingerprint_t) table = {};
	u32_vector first_mappings = {};
	struct hashes hashes = {
		.profile = profile,
		.strings = vector_reset_zeroed(&table, hash_count),
		.first_mappings = vector_reset_zeroed(&first_mappings, profile->stack_count),
	};
	bool is_allocated = hashes.strings && hashes.first_mappings;
	if (is_allocated) {
		hashes.mappings = hashes.strings + profile->string_count;
		hashes.frames = hashes.mappings + profile->mapping_count;
		hashes.stacks = hashes.frames + profile->frame_count;
		hashes.label_lists = hashes.stacks + profile->stack_count;
		hashes.label_values = hashes.label_lists + profile->label_list_count;
		for (uint32_t id = 0; id < profile->string_count; id++)
			hashes.strings[id] = hash_memory(stackpipe_string(profile, id),
							 profile->strings[id].size);
		hash_stacks(&hashes);
		hash_label_lists(&hashes);
		*fingerprint = HASH_VALUES(hash_metadata(&hashes), hash_samples(&hashes));
	}
	vector_free(&table);
	vector_free(&first_mappings);
	return is_allocated ? 0 : error_set_no_memory(error);
}
