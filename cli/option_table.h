/* One table describes every option, and which commands take it. */
#pragma once

#include "cli/commands.h"

static constexpr size_t MAX_OPTION_COUNT = 128;

enum option_type {
	FLAG,
	DIVIDER,
	NUMBER,
	PERCENTAGE,
	STRING,
	LIST,
	CHOICE,
	TIME,
	TIME_OR_AGE,
	PATTERN,
	DURATION,
	LABEL,
	PREFIX,
	ROOT
};

struct option_spec {
	const char *name;
	const char *value; /* its name in the help; for a CHOICE, the choices between bars */
	enum option_type type;
	unsigned offset, commands;
	const char *help;
	char letter;
};

/* Returns the option of `command` after `previous`, or its first for nullptr. */
const struct option_spec *option_get_next(const struct command *command,
					  const struct option_spec *previous);

#define FOR_EACH_OPTION(spec, command)                                                             \
	for (const struct option_spec *spec = nullptr; (spec = option_get_next(command, spec));)
