/* Parses the command line by the option table. */
#pragma once

#include "cli/commands.h"

/* Parses the arguments that follow the command's name, and runs it. Returns the exit status. */
int command_main(const struct command *command, int argc, char **argv);
