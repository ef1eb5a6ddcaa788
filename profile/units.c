#include "profile/units.h"

#include <strings.h>

/* The spellings of `go tool pprof` and of UCUM, which OpenTelemetry uses. */
static const struct {
	const char *spellings; /* separated by spaces; the first may also be plural */
	struct unit_size size;
} units[] = {
	{ "nanosecond ns", { TIME_DIMENSION, 1 } },
	{ "microsecond us \u00b5s \u03bcs", { TIME_DIMENSION, MICROSECOND } },
	{ "millisecond ms", { TIME_DIMENSION, MILLISECOND } },
	{ "second s sec secs", { TIME_DIMENSION, SECOND } },
	{ "minute min", { TIME_DIMENSION, 60 * SECOND } },
	{ "hour h hr hrs", { TIME_DIMENSION, 3600 * SECOND } },
	{ "byte b by", { SIZE_DIMENSION, 1 } },
	{ "kilobyte kb kbyte kbytes kib kiby", { SIZE_DIMENSION, KIB } },
	{ "megabyte mb mbyte mbytes mib miby", { SIZE_DIMENSION, MIB } },
	{ "gigabyte gb gbyte gbytes gib giby", { SIZE_DIMENSION, GIB } },
	{ "terabyte tb tbyte tbytes tib tiby", { SIZE_DIMENSION, KIB * GIB } },
	{ "petabyte pb pbyte pbytes pib piby", { SIZE_DIMENSION, MIB * GIB } },
	{ "count {count} 1", { COUNT_DIMENSION, 1000000000 } },
	{ "millicount", { COUNT_DIMENSION, 1000000 } },
	{ "microcount", { COUNT_DIMENSION, 1000 } },
	{ "nanocount", { COUNT_DIMENSION, 1 } },
};

static bool is_equal_ignoring_case(text_t a, text_t b)
{
	return a.size == b.size && strncasecmp(a.data, b.data, a.size) == 0;
}

static bool has_spelling(text_t spellings, text_t unit)
{
	text_t spelling = text_cut(&spellings, ' ');
	bool is_plural = text_ends_with(unit, TEXT("s")) || text_ends_with(unit, TEXT("S"));
	if (is_plural && is_equal_ignoring_case(spelling, (text_t){ unit.data, unit.size - 1 }))
		return true;
	while (spellings.size && !is_equal_ignoring_case(spelling, unit))
		spelling = text_cut(&spellings, ' ');
	return is_equal_ignoring_case(spelling, unit);
}

struct unit_size unit_get_size(text_t unit)
{
	/* A merge asks several times for each profile, and nearly always about these. */
	if (TEXT_IS(unit, "count"))
		return (struct unit_size){ COUNT_DIMENSION, 1000000000 };
	if (TEXT_IS(unit, "nanoseconds"))
		return (struct unit_size){ TIME_DIMENSION, 1 };
	if (TEXT_IS(unit, "bytes"))
		return (struct unit_size){ SIZE_DIMENSION, 1 };
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (has_spelling(text_from_string(units[i].spellings), unit))
			return units[i].size;
	}
	return (struct unit_size){ UNKNOWN_DIMENSION, 1 };
}

int64_t unit_get_ratio(text_t from, text_t to)
{
	if (text_equal(from, to))
		return 1;
	struct unit_size a = unit_get_size(from), b = unit_get_size(to);
	return a.dimension && a.dimension == b.dimension ? a.size / b.size : 0;
}

bool sample_type_is_sample_count(text_t type, text_t unit)
{
	return (TEXT_IS(type, "samples") || TEXT_IS(type, "sample")) &&
	       unit_get_size(unit).dimension == COUNT_DIMENSION;
}

uint64_t profile_count_recorded_samples(const struct stackpipe_profile *profile)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	for (uint32_t i = 0; i < metadata->sample_type_count; i++) {
		text_t unit = profile_get_text(profile, metadata->sample_types[i].unit);
		if (sample_type_is_sample_count(
			    profile_get_text(profile, metadata->sample_types[i].type), unit) &&
		    unit_get_scale(unit_get_size(unit)) == 1)
			return (uint64_t)metadata->totals[i];
	}
	return 0;
}
