/* What a profile shows about how it was sampled. */
#pragma once

#include "profile/tables.h"

struct sampling_period {
	double value; /* 0 if unknown */
	text_t unit;  /* the event's name, for a period in events */
};

/* Returns the mean period of the samples that `column` counts. */
struct sampling_period sampling_get_mean_period(const struct stackpipe_profile *profile,
						uint32_t column);

/* Returns how much one sample adds to `column`, on average. This sets the sampling error. */
double sampling_estimate_sample_value(const struct stackpipe_profile *profile, uint32_t column);
