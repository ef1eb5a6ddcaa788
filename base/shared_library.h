/* Loading a library on first use, so that commands which do not need it start faster. */
#pragma once

#include "base/error.h"

struct library_symbol {
	const char *name;
	void *destination; /* the function pointer to set */
};

/* Declares a member of a struct of function pointers, and that member's library_symbol. */
#define LIBRARY_FUNCTION(function) typeof(function) *function
#define LIBRARY_SYMBOL(functions, function) { #function, (void *)&(functions).function }

/* Resolves `symbols` in `soname`, which stays loaded. Returns 0, -ELIBACC or -ENOMEM. */
[[nodiscard]] int shared_library_load(const char *soname, const struct library_symbol *symbols,
				      size_t symbol_count, struct error *error);
