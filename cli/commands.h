/* The commands. To add one, define NAME_command in cli/NAME.c, and add its name and bit here. */
#pragma once

#include "supervisor/options.h"

/* clang-format off */
#define COMMANDS(each) \
	each(run) \
	each(record) \
	each(convert) \
	each(top) \
	each(callers) \
	each(list) \
	each(labels) \
	each(diff) \
	each(serve) \
	each(send) \
	each(stats) \
	each(compact)
/* clang-format on */

/* The option table says with these which commands take an option. */
enum command_bit {
	CONVERT = 1 << 0,
	SERVE = 1 << 1,
	SEND = 1 << 2,
	STATS = 1 << 3,
	RUN = 1 << 4,
	TOP = 1 << 5,
	DIFF = 1 << 6,
	RECORD = 1 << 7,
	CALLERS = 1 << 8,
	LISTING = 1 << 9,
	LABELS = 1 << 10,
	COMPACT = 1 << 11,
};

#define REPORTING (TOP | CALLERS | LISTING | LABELS | DIFF)
#define SELECTING (CONVERT | REPORTING)

struct command {
	const char *name;
	enum command_bit bit;
	int (*run)(const struct options *options);
	const char *summary, *usage, *about, *examples;
};

#define DECLARE_COMMAND(name) extern const struct command name##_command;
COMMANDS(DECLARE_COMMAND)

/* Every command, in the order of the help. Ends with nullptr. */
extern const struct command *const commands[];
