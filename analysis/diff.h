#pragma once

#include "supervisor/options.h"

/* Returns the exit status. */
int diff_run(const struct options *options);
