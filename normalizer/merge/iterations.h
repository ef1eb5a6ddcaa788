/* The iteration count of a benchmark run, which is the resource attribute ATTRIBUTE_ITERATIONS. */
#pragma once

#include "normalizer/builder.h"

/* Looks in the label list `labels`, then in the resource. Returns 0 if there is no valid count. */
int64_t profile_get_iterations(const struct stackpipe_profile *profile, uint32_t labels);

/* Sets the count of a finished `builder`, replacing any that it has, and finishes it again. */
[[nodiscard]] int builder_set_iterations(struct builder *builder, int64_t count,
					 struct error *error);
