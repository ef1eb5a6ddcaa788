#include "exporter/result.h"

#include <stdarg.h>
#include <stdio.h>

void result_set(struct export_result *result, enum outcome outcome, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(result->message, sizeof(result->message), format, arguments);
	va_end(arguments);
	result->outcome = outcome;
}
