#include "base/log.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

static bool is_blocking_disabled;
static unsigned long dropped_count;

void log_disable_blocking(void)
{
	is_blocking_disabled = true;
}

/* O_NONBLOCK would also affect the other processes that share stderr. */
static bool would_block(void)
{
	return is_blocking_disabled && !poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0);
}

void log_line(const char *format, ...)
{
	if (would_block()) {
		dropped_count++;
		return;
	}
	char note[80] = "";
	if (dropped_count)
		snprintf(note, sizeof(note), " (stderr was full, and %lu earlier line%s dropped)",
			 dropped_count, dropped_count == 1 ? " was" : "s were");
	dropped_count = 0;

	char message[4 * KIB];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	struct buffer line = {};
	append_printable(&line, text_from_string(message));
	const char *printable = buffer_get_string(&line);
	fprintf(stderr, "stackpipe: %s%s\n", printable ? printable : "out of memory", note);
	buffer_free(&line);
}
