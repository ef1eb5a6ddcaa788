/* What `serve` derives from its options and its configuration file. Loading it changes nothing. */
#pragma once

#include "daemon/config.h"
#include "supervisor/exports.h"

struct settings {
	struct config config;
	struct outputs outputs; /* those of the store, and then the spools */
	struct exports exports;
};

/* Call these three in order, on zeroed `settings`, and settings_free() even after a failure. */
[[nodiscard]] int settings_read_config(struct settings *settings, const struct options *options,
				       struct error *error);
[[nodiscard]] int settings_add_outputs(struct settings *settings, const struct options *options,
				       const struct outputs *store_outputs, struct error *error);
[[nodiscard]] int settings_check(const struct settings *settings, struct error *error);

/* Raises the limit on open files, and lowers max_connections to what that allows. */
void settings_fit_fd_limit(struct settings *settings);

static inline bool tenant_config_uses_route(const struct tenant_config *tenant,
					    const struct route *route)
{
	return route->tenant ? strcmp(route->tenant, tenant->name) == 0 : !tenant->has_own_exports;
}

void settings_free(struct settings *settings);
