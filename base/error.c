#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_record(struct error *error, int code, const char *format, ...)
{
	if (error->code)
		return;

	va_list arguments;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	error->code = -code;
}

void error_record_path(struct error *error, int code, const char *prefix, const char *path,
		       const char *cause)
{
	size_t fixed_size = strlen(prefix) + strlen(cause) + sizeof("...: ");
	size_t max_size = ERROR_MESSAGE_SIZE - MIN(fixed_size, ERROR_MESSAGE_SIZE / 2);
	size_t omitted_size = strlen(path) - MIN(strlen(path), max_size);
	error_record(error, code, "%s%s%s: %s", prefix, omitted_size ? "..." : "",
		     path + omitted_size, cause);
}
