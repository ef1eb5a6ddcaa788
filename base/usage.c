#include "base/usage.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/log.h"

static const char *command_name;

void usage_set_command(const char *name)
{
	command_name = name;
}

int report_usage_error(const char *format, ...)
{
	char message[KIB];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_line("%s", message);
	fprintf(stderr, "Try 'stackpipe %s%s--help'.\n", command_name ? command_name : "",
		command_name ? " " : "");
	return EXIT_USAGE;
}

int report_missing_input(void)
{
	return report_usage_error("name at least one input: a file, a directory or -");
}

int report_out_of_memory(void)
{
	log_line("out of memory");
	return EXIT_FAILED;
}
