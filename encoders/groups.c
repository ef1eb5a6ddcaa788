#include "encoders/groups.h"

uint32_t *identify_labels(struct blob_set *identities, struct arena *arena,
			  const struct stackpipe_profile *profile, describe_labels_fn *describe,
			  void *user)
{
	uint32_t *ids = ARENA_NEW(arena, uint32_t, profile->label_list_count);
	bool *is_identified = ARENA_NEW(arena, bool, profile->label_list_count);
	if (!ids || !is_identified || !blob_set_reset(identities))
		return nullptr;

	is_identified[0] = true;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		uint32_t list = profile->samples[i].labels, indices[STACKPIPE_MAX_LABELS + 1];
		if (is_identified[list])
			continue;
		is_identified[list] = true;
		size_t size = describe(user, list, indices) * sizeof(*indices);
		ids[list] = blob_intern(identities, (text_t){ (const char *)indices, size });
	}
	return blob_set_has_failed(identities) ? nullptr : ids;
}

struct key {
	struct group group;
	uint32_t is_used; /* so that none is the zero row */
};

bool group_samples(struct groups *groups, struct arena *arena,
		   const struct stackpipe_profile *profile, struct grouping grouping)
{
	uint32_t count = profile->sample_count, types = profile->metadata->sample_type_count;
	*groups = (struct groups){
		.items = ARENA_NEW(arena, struct group, count),
		.sums = ARENA_NEW(arena, int64_t, (size_t)count *types),
		.sample_groups = ARENA_NEW(arena, uint32_t, count),
	};
	struct row_set keys = {};
	bool ready = !arena->failed && row_set_reset(&keys, sizeof(struct key));
	for (uint32_t i = 0; ready && i < count; i++) {
		const struct stackpipe_sample *sample = &profile->samples[i];
		struct key key = { {
					   grouping.stack_ids ? grouping.stack_ids[sample->stack]
							      : sample->stack,
					   grouping.label_ids ? grouping.label_ids[sample->labels]
							      : 0,
					   grouping.split_timed && sample->timestamp_nanos,
				   },
				   true };
		uint32_t row = ROW_INTERN_AT(&keys, group.stack, &key), group = row - (row > 0);
		groups->items[group] = key.group;
		groups->sample_groups[i] = group;
		int64_t *sums = groups->sums + (size_t)group * types;
		for (uint32_t type = 0; type < types; type++)
			sums[type] += stackpipe_values(profile, i)[type];
	}
	ready = ready && !row_set_has_failed(&keys);
	groups->count = row_set_get_count(&keys) - 1;
	row_set_free(&keys);
	return ready;
}
