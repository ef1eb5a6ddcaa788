/* Which profiles, samples and frames a command uses. docs/analysis.md has the rules. */
#pragma once

#include "base/vector.h"

/* The half-open interval [since, until), in nanoseconds since the epoch. 0 is no bound. */
struct time_interval {
	int64_t since, until;
};

/* The resource attributes that become labels of each sample, and so survive a merge. */
enum copied_attributes {
	COPY_NO_ATTRIBUTE,
	COPY_PID_ATTRIBUTE,
	COPY_ALL_ATTRIBUTES,
};

/* A zeroed selection keeps everything. */
struct selection {
	struct time_interval interval;
	string_vector filters;		   /* as on the command line, such as "route=~/cart.*" */
	const char *focus, *ignore, *hide; /* regular expressions, or nullptr */
	enum copied_attributes copied_attributes;
	bool drops_stacks;
};

static inline bool time_interval_is_bounded(struct time_interval interval)
{
	return interval.since || interval.until;
}

/* Whether any time from `first` to `last`, inclusive, is in `interval`. */
static inline bool time_interval_overlaps(struct time_interval interval, int64_t first,
					  int64_t last)
{
	return last >= interval.since && (!interval.until || first < interval.until);
}

/* The inclusive range of the collection times that an interval excluded. A zeroed one is empty. */
struct excluded_times {
	uint64_t count;
	int64_t first, last;
};

void excluded_times_add(struct excluded_times *times, int64_t first, int64_t last);

/* Appends a message that gives `interval` and the range of `times`. */
void excluded_times_describe(struct buffer *out, const struct excluded_times *times,
			     struct time_interval interval);
