/* The syntax of the configuration file: lines, sections, comments and quotes. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

/* A section header, or a setting of the latest section. */
struct config_entry {
	int line_number;
	enum config_entry_type {
		CONFIG_SECTION,
		CONFIG_SETTING,
	} type;
	const char *name;  /* the section's title, or the key */
	const char *value; /* without its quotes and its comment */
	/* The comment after an unquoted value, from its '#' or ';'. Otherwise it is empty. */
	const char *comment;
};

typedef VECTOR(struct config_entry) config_entry_vector;

/* Appends the entries of `text`, whose strings `arena` owns. A message starts with "line N: ". */
[[nodiscard]] int config_file_parse(config_entry_vector *entries, text_t text, struct arena *arena,
				    struct error *error);

/* Records EINVAL with "line N: " before the message. */
#define config_error_set(error, line_number, format, ...)                                          \
	error_set(error, EINVAL, "line %d: " format, line_number __VA_OPT__(, ) __VA_ARGS__)
