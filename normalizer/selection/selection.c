#include "normalizer/selection/selection.h"

void excluded_times_add(struct excluded_times *times, int64_t first, int64_t last)
{
	times->first = times->count++ ? MIN(times->first, first) : first;
	times->last = MAX(times->last, last);
}

/* Appends RFC 3339 in UTC, with a fraction only if it is not zero. */
static void append_time(struct buffer *out, const char *prefix, int64_t nanos)
{
	struct tm time;
	char text[32];
	gmtime_r(&(time_t){ nanos / SECOND }, &time);
	buffer_puts(out, prefix);
	buffer_append(out, text, strftime(text, sizeof(text), "%FT%T", &time));
	if (nanos % SECOND)
		buffer_printf(out, ".%09d", (int)(nanos % SECOND));
	buffer_puts(out, "Z");
}

void excluded_times_describe(struct buffer *out, const struct excluded_times *times,
			     struct time_interval interval)
{
	buffer_puts(out, "no profile was collected");
	if (interval.since)
		append_time(out, " since ", interval.since);
	if (interval.until)
		append_time(out, interval.since ? " and before " : " before ", interval.until);
	append_time(out, "; the profiles are from ", times->first);
	append_time(out, " to ", times->last);
}
