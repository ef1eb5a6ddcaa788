#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/help.h"
#include "cli/options.h"

/* Otherwise a ring could become descriptor 2, and log messages would be written into it. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDONLY);
	}
}

int main(int argc, char **argv)
{
	fill_standard_descriptors();
	if (argc < 2) {
		help_print_overview(stderr);
		return EXIT_USAGE;
	}
	for (size_t i = 0; commands[i]; i++) {
		if (strcmp(argv[1], commands[i]->name) == 0)
			return command_main(commands[i], argc - 1, argv + 1);
	}

	if (strcmp(argv[1], "--version") == 0)
		puts("stackpipe " STACKPIPE_VERSION);
	else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
		 strcmp(argv[1], "help") == 0)
		help_print_overview(stdout);
	else
		return report_usage_error("unknown command \"%s\"", argv[1]);
	return EXIT_OK;
}
