#include "profile/temporality.h"

enum value_class sample_type_get_class(text_t type)
{
	if (text_starts_with(type, TEXT("inuse_")) || TEXT_IS(type, "goroutine") ||
	    TEXT_IS(type, "goroutines") || TEXT_IS(type, "goroutineleak") ||
	    TEXT_IS(type, "threadcreate"))
		return VALUE_GAUGE;
	if (text_starts_with(type, TEXT("alloc_")) || TEXT_IS(type, "contentions") ||
	    TEXT_IS(type, "delay"))
		return VALUE_COUNTER;
	return VALUE_EVENT;
}

const struct stackpipe_label *profile_find_attribute(const struct stackpipe_profile *profile,
						     uint32_t labels, text_t key)
{
	const struct stackpipe_label *label = find_label(profile, labels, key);
	return label ? label : find_label(profile, profile->metadata->resource, key);
}

enum temporality profile_get_member_temporality(const struct stackpipe_profile *profile,
						uint32_t labels, int64_t duration_nanos)
{
	const struct stackpipe_label *label =
		profile_find_attribute(profile, labels, TEXT(ATTRIBUTE_TEMPORALITY));
	text_t declared = profile_get_text(profile, label ? label->text : 0);
	if (TEXT_IS(declared, "cumulative"))
		return TEMPORALITY_CUMULATIVE;
	if (TEXT_IS(declared, "delta") || duration_nanos)
		return TEMPORALITY_DELTA;

	text_t period_type = profile_get_text(profile, profile->metadata->period_type.type);
	/* V8 heap profiles with allocation statistics have this one, and Go's never do. */
	if (TEXT_IS(period_type, "alloc_space"))
		return TEMPORALITY_DELTA;
	bool is_from_go = TEXT_IS(period_type, "space") || TEXT_IS(period_type, "contentions");
	bool is_from_library = profile_find_attribute(profile, labels, TEXT(ATTRIBUTE_PROCESS));
	return is_from_library && !is_from_go ? TEMPORALITY_DELTA : TEMPORALITY_CUMULATIVE;
}

enum temporality profile_get_temporality(const struct stackpipe_profile *profile)
{
	return profile_get_member_temporality(profile, 0, profile->metadata->duration_nanos);
}
