/* The statistics that an operator looks at first, in at most 24 lines of 80 columns. */
#pragma once

#include "daemon/destination_stats.h"
#include "daemon/stats_source.h"

/* Only of `tenant`, unless that is nullptr. `routes` are those that the client may see. */
void stats_write_summary(struct buffer *text, const struct stats_source *source,
			 const struct tenant *tenant, const route_vector *routes);
