/* The work of `stackpipe convert`: assigns the inputs to output files, and runs the batch. */
#pragma once

#include "supervisor/options.h"

/* Logs errors and the summary, and returns the exit status. Call it at most once in a process. */
int conversion_run(const struct options *options);
