/* The text of --help. */
#pragma once

#include <stdio.h>

#include "cli/option_table.h"

#define PROGRAM_SUMMARY "turns raw profiles into pprof and OpenTelemetry profiles"
#define EXIT_STATUS_HELP "Exit status: 0 done, 1 failed, 2 wrong usage, 3 --fail-above exceeded."

void help_print_overview(FILE *stream);
void help_print_command(const struct command *command);
