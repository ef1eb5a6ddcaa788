#include "cli/commands.h"

#define LIST_COMMAND(name) &name##_command,

const struct command *const commands[] = { COMMANDS(LIST_COMMAND) nullptr };
