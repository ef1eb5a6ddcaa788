/* Perl-compatible regular expressions. PCRE2 is loaded on first use. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A zeroed regex can be freed. One thread at a time may use a regex. */
struct regex {
	void *code, *match_data, *match_context;
};

/* Compiles a `pattern` that must match a whole subject. Returns 0, -EINVAL, -ENOMEM or -ELIBACC. */
[[nodiscard]] int regex_compile_anchored(struct regex *regex, text_t pattern, struct error *error);

/* The same for a `pattern` that may match any part of a subject. */
[[nodiscard]] int regex_compile(struct regex *regex, text_t pattern, struct error *error);

/* Returns 1 for a match, 0 for none, or -E2BIG if matching exceeds the match limit. */
[[nodiscard]] int regex_match(const struct regex *regex, text_t subject, struct error *error);

void regex_free(struct regex *regex);
