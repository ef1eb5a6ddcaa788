/* The units of sample values. */
#pragma once

#include "profile/tables.h"

enum dimension {
	UNKNOWN_DIMENSION,
	TIME_DIMENSION,
	SIZE_DIMENSION,
	COUNT_DIMENSION
};

struct unit_size {
	enum dimension dimension;
	int64_t size; /* in nanoseconds, bytes, or billionths of a count */
};

struct unit_size unit_get_size(text_t unit);

/* Returns the size of one unit in nanoseconds, bytes or counts. */
static inline double unit_get_scale(struct unit_size unit)
{
	return (double)unit.size / (unit.dimension == COUNT_DIMENSION ? 1e9 : 1);
}

/* Returns how many of `to` equal one of `from`, or 0 if that is not an integer. */
int64_t unit_get_ratio(text_t from, text_t to);

/* Whether the sample type counts samples, so that its values depend on the sampling period. */
bool sample_type_is_sample_count(text_t type, text_t unit);

/* Returns the total of the sample type that counts whole samples, or 0 if there is none. */
uint64_t profile_count_recorded_samples(const struct stackpipe_profile *profile);
