#pragma once

#include "profile/tables.h"

/* Makes the page show how a profile's second sample type differs from its first. */
struct html_difference {
	text_t summary; /* the basis and the verdict */
	double divisor; /* of every value, for display */
};

/* Appends a flame graph page. `difference` may be nullptr. Returns 0 or -ENOMEM. */
[[nodiscard]] int html_append_page(struct buffer *page, const struct stackpipe_profile *profile,
				   const struct html_difference *difference);
