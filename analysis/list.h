#pragma once

#include "supervisor/options.h"

/* Returns the exit status. */
int list_run(const struct options *options);
