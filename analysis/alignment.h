/* Pairs the anonymous functions of two versions of one file, in linear time. */
#pragma once

#include "base/util.h"

struct anonymous_function {
	uint32_t file, side; /* the caller's sort keys */
	uint32_t line, column;
	uint32_t id;
	double weight;
	struct anonymous_function *partner; /* the result, or nullptr */
};

/* Functions of one side, sorted by position. */
struct anonymous_range {
	struct anonymous_function *items;
	size_t count;
};

/* Returns 0 or -ENOMEM. */
[[nodiscard]] int align_functions(struct anonymous_range base, struct anonymous_range next);
