/* The differential flame graph. */
#pragma once

#include "analysis/comparison.h"

/* Replaces the content of `page` with the HTML. */
[[nodiscard]] int diff_encode_graph(const struct comparison *comparison, struct buffer *page,
				    struct error *error);
