/* The daemon's statistics as text, JSON and Prometheus metrics. docs/metrics.md lists them. */
#pragma once

#include "daemon/stats_source.h"

/*
 * Returns a memfd with the statistics in `format`, or a negative errno. It has only those of
 * `tenant` and its own destinations, or all if `tenant` is nullptr.
 */
[[nodiscard]] int stats_write_to_memfd(const struct stats_source *source,
				       const struct tenant *tenant, enum request format);

/* Returns a memfd that holds `text`, or a negative errno. */
[[nodiscard]] int stats_copy_to_memfd(text_t text);
