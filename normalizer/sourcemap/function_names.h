/* Reads a function's name from JavaScript or TypeScript source, without parsing the whole file. */
#pragma once

#include "base/text.h"

/*
 * `offset` is where a source map puts the function: at its first keyword, its name, its parameter
 * list or its first parameter. Returns the name that it is declared with or assigned to, which is
 * the class's for a constructor. Returns "" for an anonymous function, or if none starts there.
 */
text_t find_function_name(text_t source, size_t offset);

/* Whether `name` is `identifier`, perhaps qualified, as in `Cart.total` or `get total`. */
bool name_ends_with_identifier(text_t name, text_t identifier);

bool is_identifier_byte(char byte);
