#include "profile/kind.h"

static uint32_t get_type_kind(text_t type)
{
	if (text_starts_with(type, TEXT("inuse_")) || text_starts_with(type, TEXT("alloc_")))
		return STACKPIPE_HEAP;
	static const char *const time_types[] = { "cpu",       "wall",	    "cpu-time",
						  "wall-time", "cpu-clock", "task-clock" };
	for (size_t i = 0; i < ARRAY_SIZE(time_types); i++) {
		if (text_equal(type, text_from_string(time_types[i])))
			return STACKPIPE_TIME;
	}
	return STACKPIPE_STACKS;
}

uint32_t profile_infer_kind(const struct stackpipe_profile *profile)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	uint32_t kind = metadata->kind;
	if (kind == STACKPIPE_STACKS)
		kind = get_type_kind(profile_get_text(
			profile, metadata->sample_types[metadata->default_sample_type].type));
	for (uint32_t i = 0; kind == STACKPIPE_STACKS && i < metadata->sample_type_count; i++)
		kind = get_type_kind(profile_get_text(profile, metadata->sample_types[i].type));
	if (kind == STACKPIPE_STACKS)
		kind = get_type_kind(profile_get_text(profile, metadata->period_type.type));
	return kind;
}
