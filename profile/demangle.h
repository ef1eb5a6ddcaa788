/* The names of C++ and Rust symbols, through libiberty. */
#pragma once

#include "base/text.h"

/* Whether `symbol` has the prefix of a C++ or Rust symbol. */
static inline bool is_mangled(text_t symbol)
{
	return text_starts_with(symbol, TEXT("_Z")) || text_starts_with(symbol, TEXT("_R"));
}

/*
 * Returns the name without its parameters, which the caller frees. Returns nullptr if `symbol` is
 * not a valid mangled name, or if memory ran out.
 */
char *demangle_symbol(text_t symbol);
