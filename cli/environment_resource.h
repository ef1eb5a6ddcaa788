/* Resource attributes from OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES, for `convert --export`.
 */
#pragma once

#include "supervisor/options.h"

/*
 * Sets `options->resource` to the variables' attributes, after `--service`, which takes precedence.
 * Logs a warning for a malformed variable, and ignores it. Returns 0 or -ENOMEM.
 */
[[nodiscard]] int options_load_environment_resource(struct options *options);
