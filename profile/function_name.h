/* The part of a symbol that identifies a function across builds and processes. */
#pragma once

#include "base/text.h"

/*
 * Returns `name` demangled, and without what a compiler or a runtime generates anew each time:
 * Rust's hashes, the address and number of a Java lambda, and the suffix of a clone by GCC or LLVM.
 * The result points into `name` or into `scratch`, whose `failed` flag reports a failed allocation.
 */
text_t function_name_canonicalize(text_t name, struct buffer *scratch);
