/*
 * Runtimes and profilers put a file, a line or a compilation tier into a frame's name. These
 * parsers take them out, so that one function has one name.
 */
#pragma once

#include "base/text.h"

struct symbol {
	text_t name; /* empty for an anonymous JavaScript function */
	text_t file;
	uint32_t line, column; /* from 1; 0 is unknown */
	enum stackpipe_frame_type type;
};

/* Parses what V8 and CPython write to a perf map. Any other text is returned as the name. */
struct symbol parse_jit_symbol(text_t text);

/* Also parses the frames of py-spy, rbspy, Python's own sampler and async-profiler. */
struct symbol parse_folded_symbol(text_t text);
