/* The input formats. To add one, define NAME_format in a new file and add NAME to the list. */
#pragma once

#include "producer/readers/reader_state.h"

/* A file is read by the first format that recognizes it. */
/* clang-format off */
#define INPUT_FORMATS(each) \
	each(jfr) \
	each(perf_data) \
	each(pprof) \
	each(otlp) \
	each(raw_time) \
	each(raw_heap) \
	each(devtools) \
	each(chrome_trace) \
	each(speedscope) \
	each(perf_script) \
	each(folded)
/* clang-format on */

/* A member of the top-level object. The key "" matches the top-level value itself. */
struct json_signature {
	const char *key;
	char first_character; /* of the value */
};

struct input_format {
	const char *name;
	const char *description; /* for the list of formats in error messages; may be nullptr */
	/* In a directory, an unrecognized file with one of these in its name is an error. */
	const char *extensions[3];
	bool allows_empty_file; /* an empty file is a profile with no samples */

	/* A JSON format has signatures, and `read` starts at the top-level value. */
	struct json_signature signatures[3];

	/*
	 * Any other format inspects `prefix`, the first 64 KiB or more of the input. It may read
	 * further, and may record an error in the reader's result.
	 */
	bool (*recognize)(struct reader *reader, text_t prefix);
	bool is_binary; /* `recognize` is only called if the prefix has control characters */

	/* Adds the profile to the reader's writer, and fills its `info`. Returns 0 or an error. */
	int (*read)(struct reader *reader);
};

#define DECLARE_INPUT_FORMAT(name) extern const struct input_format name##_format;
INPUT_FORMATS(DECLARE_INPUT_FORMAT)
