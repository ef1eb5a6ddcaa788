/* Which destinations get a tenant's profiles, and how much of each spool the tenant may fill. */
#pragma once

#include "daemon/retention.h"
#include "daemon/settings.h"

struct spools {
	struct exports exports;
	struct retention *retention;   /* counts the spools' bytes */
	VECTOR(struct route *) routes; /* by output; nullptr for one that is not a spool */
};

/* Makes space for `output_count` outputs, so that spools_configure() cannot fail. */
[[nodiscard]] int spools_reserve(struct spools *spools, struct retention *retention,
				 uint32_t output_count);

/* Call whenever the routes in `exports`, or the settings of `pipeline`, have changed. */
void spools_configure(struct spools *spools, const struct pipeline *pipeline);

/* Appends the outputs of the tenant's destinations, which settings_check() has counted. */
void spools_list_outputs(const struct exports *exports, const struct tenant_config *tenant,
			 struct output_list *list);

/* Skips each output of `job` whose spool the tenant has filled. */
void spools_skip_full(struct spools *spools, struct job *job);

/* Takes the report of a spool's encoder. */
void spools_record_output(struct spools *spools, struct job *job,
			  const struct output_report *report);
