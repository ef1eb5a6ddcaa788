/* An error code with a message that gives its location and cause. */
#pragma once

#include <errno.h>

#include "base/util.h"

static constexpr int ERROR_MESSAGE_SIZE = 400;

struct error {
	int32_t code; /* a negative errno, or 0 for no error */
	char message[ERROR_MESSAGE_SIZE];
};

/* Records an error unless one is already recorded: the first error is the root cause. */
PRINTF(3) void error_record(struct error *error, int code, const char *format, ...);

/* Records "PREFIXPATH: CAUSE", omitting the start of a `path` too long to leave space for `cause`.
 */
void error_record_path(struct error *error, int code, const char *prefix, const char *path,
		       const char *cause);

static inline int error_get_code(const struct error *error)
{
	/* The fallback shows a static analyzer that error_set() never returns 0. */
	return error->code < 0 ? error->code : -EIO;
}

/* Takes a positive errno, and returns the negative one that is now recorded. */
#define error_set(error, ...) (error_record(error, __VA_ARGS__), error_get_code(error))
#define error_set_path(error, ...) (error_record_path(error, __VA_ARGS__), error_get_code(error))
#define error_set_no_memory(error) error_set(error, ENOMEM, "out of memory")

static inline void error_clear(struct error *error)
{
	error->code = 0;
	error->message[0] = '\0';
}
