#pragma once

#include "supervisor/options.h"

/* Returns the exit status. */
int labels_run(const struct options *options);
