/* Parses and formats the values of the command line and the configuration file. */
#pragma once

#include "base/util.h"

/* Each parse function returns whether all of `text` is a value of its type. */

/* A decimal integer of at most INT64_MAX. */
[[nodiscard]] bool parse_count(const char *text, uint64_t *count);

/* Bytes, with an optional K, M, G or T that may be followed by B, i or iB. All are powers of 1024.
 */
[[nodiscard]] bool parse_size(const char *text, uint64_t *bytes);

/*
 * A number and a unit (ns, us, ms, s, m, h, d, w, or its English name), or several in descending
 * order, such as 1h30m. The unit M is refused, because it may mean minutes or months.
 */
[[nodiscard]] bool parse_duration(const char *text, int64_t *nanos);

/* Completes "OPTION takes ..." for a `text` that parse_duration() refused. */
const char *describe_expected_duration(const char *text);

/* RFC 3339, or nanoseconds since the epoch. */
[[nodiscard]] bool parse_time(const char *text, int64_t *nanos);

/* Returns the index of `text` in `choices`, which ends with nullptr, or -1. */
int parse_choice(const char *text, const char *const *choices);

struct short_text {
	char text[32];
};

/* Such as "1.2 MB". */
struct short_text format_size(uint64_t bytes);

/* Such as "52,118". */
struct short_text format_count(uint64_t count);
