#pragma once

#include "symbolizer/lookup.h"

/*
 * Emits `line` for the function `symbol`. Its name is demangled, and has no parameters, version or
 * clone suffix, so that the compiler's copies of a function are one function.
 */
void lookup_emit_function(struct lookup_batch *batch, struct lookup *lookup, const char *symbol,
			  struct resolved_line line);
