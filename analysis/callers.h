#pragma once

#include "supervisor/options.h"

/* Returns the exit status. */
int callers_run(const struct options *options);
