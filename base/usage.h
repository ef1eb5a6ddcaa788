/* Exit statuses, and the messages for wrong usage. */
#pragma once

#include "base/util.h"

enum exit_status {
	EXIT_OK,
	EXIT_FAILED,
	EXIT_USAGE,
	EXIT_EXCEEDED,
};

/* Names the command whose --help report_usage_error() refers to. `name` is not copied. */
void usage_set_command(const char *name);

/* Logs the message and where the help is. Returns EXIT_USAGE. */
PRINTF(1) int report_usage_error(const char *format, ...);
int report_missing_input(void);

/* Returns EXIT_FAILED. */
int report_out_of_memory(void);
