#pragma once

#include <limits.h>

#include "base/error.h"

/* Finds `name` beside the running program, as in the build tree, or in its ../lib/stackpipe. */
[[nodiscard]] int find_installed_file(char path[PATH_MAX], const char *name, struct error *error);
