/* One --filter: a condition on a label or, if the sample lacks it, on a resource attribute. */
#pragma once

#include "base/regex.h"
#include "profile/tables.h"

struct filter {
	text_t key, value;
	bool is_negated;
	struct regex regex; /* compiled from `value` for =~ and !~, and otherwise zeroed */
};

/* `filter` points into `expression`, and must be freed even after an error. */
[[nodiscard]] int filter_parse(struct filter *filter, const char *expression, struct error *error);
void filter_free(struct filter *filter);

/* Returns 1 if a sample with the label list `labels` passes, 0 if not, or a negative errno. */
[[nodiscard]] int filter_match(const struct filter *filter, const struct stackpipe_profile *profile,
			       uint32_t labels, struct error *error);

/*
 * Whether the filter selects whole profiles by their origin. Other filters select samples, and a
 * profile without a matching sample still counts as time that was observed.
 */
bool filter_is_on_origin(const struct filter *filter, const struct stackpipe_profile *profile);
