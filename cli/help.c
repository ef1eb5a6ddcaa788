#include "cli/help.h"

#include "cli/commands.h"

static constexpr int HELP_COLUMN = 32;

void help_print_overview(FILE *stream)
{
	fputs("stackpipe " PROGRAM_SUMMARY ".\n\n"
	      "Usage: stackpipe COMMAND [OPTION...]\n\nCommands:\n",
	      stream);
	for (size_t i = 0; commands[i]; i++)
		fprintf(stream, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nExamples:\n"
	      "  stackpipe run -o app.pb.gz -- node app.js\n"
	      "  stackpipe convert app.cpuprofile -o app.pb.gz -o app.otlp\n"
	      "  stackpipe serve --socket /run/stackpipe.sock --out-dir /var/lib/stackpipe\n\n"
	      "'stackpipe COMMAND --help' lists a command's options.\n" EXIT_STATUS_HELP "\n",
	      stream);
}

void help_print_command(const struct command *command)
{
	printf("Usage: %s\n\n%s\n\nOptions:\n", command->usage, command->about);
	FOR_EACH_OPTION(spec, command) {
		int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");
		width += printf("--%s %s", spec->name, spec->value ? spec->value : "");
		if (width >= HELP_COLUMN)
			width = printf("\n") - 1;
		printf("%*s%s\n", HELP_COLUMN - width, "", spec->help);
	}
	printf("  -h, %-*s%s\n\nExamples:\n%s", HELP_COLUMN - 6, "--help", "print this help",
	       command->examples);
}
