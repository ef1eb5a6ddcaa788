/* Detects the format of an input from its content or from its file name. */
#pragma once

#include "producer/readers/input_format.h"

/* Sets `reader->format`. An error names the file's format if it is known but not supported. */
[[nodiscard]] int detect_format(struct reader *reader);

/* Returns the format whose extension comes last in the file name, or nullptr. */
const struct input_format *find_format_by_extension(const char *path);

/* Returns `name` without the extensions of input and compression formats. */
text_t strip_input_extensions(const char *name);
