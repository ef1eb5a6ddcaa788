/* The files with secrets that the configuration names: tokens, and the TLS key and certificate. */
#pragma once

#include "daemon/config_file.h"

constexpr size_t MIN_TOKEN_LENGTH = 8;

/* Reads the file that `entry` names into a string that `arena` owns. */
[[nodiscard]] int config_read_secret(const struct config_entry *entry, struct arena *arena,
				     const char **content, struct error *error);

/* Appends the tokens of the file that `entry` names, one from each line that is not a comment. */
[[nodiscard]] int config_read_tokens(const struct config_entry *entry, struct arena *arena,
				     string_vector *tokens, struct error *error);
