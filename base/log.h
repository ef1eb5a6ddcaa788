/* Diagnostics for the command line. The public libraries never log. */
#pragma once

#include "base/util.h"

/* Writes one line to stderr, with control characters escaped. */
PRINTF(1) void log_line(const char *format, ...);

/*
 * From now on, log_line() drops a line instead of waiting for a full stderr, and the next line
 * that is written reports how many were dropped.
 */
void log_disable_blocking(void);
