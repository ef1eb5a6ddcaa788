#include "analysis/sampling.h"

#include <stdlib.h>

#include "profile/units.h"

/* A common divisor of enough values that is this large is a period, and not a coincidence. */
static constexpr int64_t MIN_INFERRED_PERIOD = 100000;
static constexpr uint32_t MIN_VALUES_FOR_INFERENCE = 8;

static struct unit_size get_unit_size(const struct stackpipe_profile *profile,
				      struct stackpipe_value_type type)
{
	return unit_get_size(profile_get_text(profile, type.unit));
}

static bool counts_samples(const struct stackpipe_profile *profile, uint32_t column)
{
	struct stackpipe_value_type type = profile->metadata->sample_types[column];
	return sample_type_is_sample_count(profile_get_text(profile, type.type),
					   profile_get_text(profile, type.unit));
}

/* The OTLP encoder writes an unknown period as 1, which no profiler uses in a base unit. */
static bool has_period(const struct stackpipe_profile *profile)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	return (double)metadata->period *
		       unit_get_scale(get_unit_size(profile, metadata->period_type)) >
	       1;
}

struct sampling_period sampling_get_mean_period(const struct stackpipe_profile *profile,
						uint32_t column)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	struct stackpipe_value_type type = metadata->period_type;
	double value = has_period(profile) ? (double)metadata->period : 0;
	/* A merge has only its largest period, but a column of the period's type has their sum. */
	uint32_t weighted = profile_find_sample_type(profile, stackpipe_string(profile, type.type));
	if (weighted < metadata->sample_type_count && weighted != column &&
	    metadata->totals[column]) {
		type = metadata->sample_types[weighted];
		value = (double)metadata->totals[weighted] / (double)metadata->totals[column];
	}
	bool counts_events = get_unit_size(profile, type).dimension == COUNT_DIMENSION;
	return (struct sampling_period){
		value, profile_get_text(profile, counts_events ? type.type : type.unit)
	};
}

/* Returns the number of samples according to `column`, or 0 if that column does not show it. */
static double count_samples(const struct stackpipe_profile *profile, uint32_t column)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	struct stackpipe_value_type type = metadata->sample_types[column];
	struct unit_size unit = get_unit_size(profile, type);
	struct unit_size period_unit = get_unit_size(profile, metadata->period_type);
	double total = (double)metadata->totals[column] * unit_get_scale(unit);
	if (counts_samples(profile, column))
		return total;
	bool is_in_periods =
		type.type == metadata->period_type.type ||
		type.unit == metadata->period_type.type ||
		(unit.dimension == period_unit.dimension &&
		 (unit.dimension == TIME_DIMENSION || unit.dimension == SIZE_DIMENSION));
	return is_in_periods && has_period(profile)
		       ? total / ((double)metadata->period * unit_get_scale(period_unit))
		       : 0;
}

static int64_t find_common_divisor(const struct stackpipe_profile *profile, uint32_t column)
{
	int64_t divisor = 0;
	for (uint32_t i = 0; divisor != 1 && i < profile->sample_count; i++) {
		for (int64_t rest = llabs(stackpipe_values(profile, i)[column]); rest;) {
			int64_t remainder = divisor % rest;
			divisor = rest;
			rest = remainder;
		}
	}
	return divisor;
}

/* In a JFR recording, each kind of event has a count of its own, followed by its weight. */
static bool counts_one_event_kind(const struct stackpipe_profile *profile, uint32_t column)
{
	uint32_t type = profile->metadata->sample_types[column].type;
	text_t name = profile_get_text(profile, type);
	return type != profile->metadata->period_type.type &&
	       (text_ends_with(name, TEXT("_samples")) || TEXT_IS(name, "contentions") ||
		TEXT_IS(name, "parks"));
}

double sampling_estimate_sample_value(const struct stackpipe_profile *profile, uint32_t column)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	uint32_t type_count = metadata->sample_type_count;
	/* Folded stacks state no period, but those made from perf hold multiples of one. */
	if (type_count == 1 && !has_period(profile) &&
	    profile->sample_count >= MIN_VALUES_FOR_INFERENCE) {
		int64_t divisor = find_common_divisor(profile, column);
		if (divisor >= MIN_INFERRED_PERIOD)
			return (double)divisor;
	}

	double sample_count = 0;
	if (counts_one_event_kind(profile, column))
		sample_count = (double)metadata->totals[column];
	else if (column && counts_one_event_kind(profile, column - 1))
		sample_count = (double)metadata->totals[column - 1];
	for (uint32_t i = 0; sample_count == 0 && i < type_count; i++)
		sample_count = counts_samples(profile, i) ? count_samples(profile, i) : 0;
	/* A count of objects is followed by their size, which the period refers to. */
	for (uint32_t i = 0; sample_count == 0 && i < type_count; i++)
		sample_count = count_samples(profile, (column + i) % type_count);
	return sample_count > 0 ? (double)metadata->totals[column] / sample_count : 1;
}
