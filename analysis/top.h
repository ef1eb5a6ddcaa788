#pragma once

#include "supervisor/options.h"

/* Returns the exit status. */
int top_run(const struct options *options);
