/*
 * V8 reports `x => ...` at the position of its parameter, so the name that a map has there is not
 * the function's. Maps also name functions at their `(`, and only the script's text distinguishes
 * the two cases.
 */
#pragma once

#include "base/text.h"
#include "base/vector.h"

/* From 0, in UTF-16 units. */
struct arrow {
	uint32_t line, column;
	uint32_t variable_distance; /* columns back to `f` in `f = x => ...`, or 0 */
};

typedef VECTOR(struct arrow) arrow_vector;

/* Appends each arrow function of `script` whose one parameter has no parentheses. */
void arrows_find(arrow_vector *arrows, text_t script);

/* Returns nullptr if no such function starts there. */
const struct arrow *arrows_get_at(const arrow_vector *arrows, uint32_t line, uint32_t column);
