#include "warning.h"

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <utility>

void warn_once(Warning kind, const char *format, ...)
{
	static std::atomic<uint32_t> printed_kinds;
	uint32_t bit = 1U << std::to_underlying(kind);
	if (printed_kinds.fetch_or(bit) & bit)
		return;

	char message[1024];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	fprintf(stderr, "stackpipe: %s\n", message);
}
