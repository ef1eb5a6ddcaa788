/* Whether a sample type's values describe an interval, or are a snapshot of a process. */
#pragma once

#include "profile/attributes.h"
#include "profile/tables.h"

enum temporality {
	TEMPORALITY_DELTA,	/* counters cover only the profile's own interval */
	TEMPORALITY_CUMULATIVE, /* counters cover the process's whole life */
};

enum value_class {
	VALUE_EVENT,   /* always per interval, such as cpu */
	VALUE_COUNTER, /* per interval or cumulative, such as alloc_space */
	VALUE_GAUGE,   /* a current state, such as inuse_space */
};

enum value_class sample_type_get_class(text_t type);

/*
 * Returns the value of ATTRIBUTE_TEMPORALITY. Without that attribute, a profile is cumulative if it
 * has no duration, unless its period type is alloc_space, or stackpipe's library recorded it and
 * its period type is not Go's.
 */
enum temporality profile_get_temporality(const struct stackpipe_profile *profile);

/* The same for one member of a bundle, whose attributes may be in the label list `labels`. */
enum temporality profile_get_member_temporality(const struct stackpipe_profile *profile,
						uint32_t labels, int64_t duration_nanos);

/* Whether two profiles of one process must not be summed in the sample type `type`. */
static inline bool sample_type_is_snapshot(text_t type, enum temporality temporality)
{
	enum value_class value_class = sample_type_get_class(type);
	return value_class == VALUE_GAUGE ||
	       (value_class == VALUE_COUNTER && temporality == TEMPORALITY_CUMULATIVE);
}

/* Finds `key` in the label list `labels`, or else in the resource. Returns nullptr if absent. */
const struct stackpipe_label *profile_find_attribute(const struct stackpipe_profile *profile,
						     uint32_t labels, text_t key);
