/*
 * Generates the command reference from the option table. It is a build tool, and is not installed.
 *
 *	stackpipe-manual              prints docs/commands.md
 *	stackpipe-manual DIRECTORY    writes the manual pages into DIRECTORY
 */
#include <errno.h>
#include <limits.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/help.h"

/* Prints `text` with a backslash before each of the characters in `special`. */
static void print_escaped(const char *text, const char *special)
{
	for (; *text; text++)
		printf(strchr(special, *text) ? "\\%c" : "%c", *text);
}

/* Prints each line of `text` between `prefix` and a newline, without its indentation. */
static void print_lines(const char *prefix, const char *text, const char *special)
{
	for (text_t rest = text_from_string(text); rest.size;) {
		text_t line = text_trim(text_cut(&rest, '\n'));
		char copy[KIB];
		snprintf(copy, sizeof(copy), "%.*s", (int)line.size, line.data);
		fputs(prefix, stdout);
		print_escaped(copy, special);
		putchar('\n');
	}
}

static void print_option_name(const struct option_spec *spec, const char *special)
{
	char letter[] = { '-', spec->letter, ',', ' ', '\0' }, name[KIB];
	snprintf(name, sizeof(name), "%s--%s%s%s", spec->letter ? letter : "", spec->name,
		 spec->value ? " " : "", spec->value ? spec->value : "");
	print_escaped(name, special);
}

static void print_markdown_command(const struct command *command)
{
	printf("\n## %s\n\n```text\n", command->name);
	print_lines("", command->usage, "");
	puts("```\n");
	print_lines("", command->about, "*<");
	puts("\n| Option | Meaning |\n|---|---|");
	FOR_EACH_OPTION(spec, command) {
		fputs("| `", stdout);
		print_option_name(spec, "|");
		fputs("` | ", stdout);
		print_escaped(spec->help, "|*<");
		puts(" |");
	}
	puts("\n```sh");
	print_lines("", command->examples, "");
	puts("```");
}

static void print_markdown()
{
	puts("# Command reference\n\n"
	     "This page is generated from the option table by `./dev format`. `stackpipe COMMAND --help` and\n"
	     "`man stackpipe-COMMAND` show the same text.\n\n" EXIT_STATUS_HELP
	     "\n\n| Command | Purpose |\n|---|---|");
	for (size_t i = 0; commands[i]; i++)
		printf("| [%s](#%s) | %s |\n", commands[i]->name, commands[i]->name,
		       commands[i]->summary);
	for (size_t i = 0; commands[i]; i++)
		print_markdown_command(commands[i]);
}

/* In roff, \& keeps a leading period from being a request, and \- is the ASCII hyphen. */
static void print_roff_lines(const char *text)
{
	print_lines("\\&", text, "\\-");
}

/* Redirects stdout to the page. `suffix` follows "stackpipe" in its name. */
[[nodiscard]] static int begin_man_page(const char *directory, const char *suffix,
					const char *summary)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/stackpipe%s.1", directory, suffix);
	if (fflush(stdout) || !freopen(path, "w", stdout))
		return -errno;
	printf(".TH stackpipe%s 1 \"\" \"stackpipe " STACKPIPE_VERSION "\"\n"
	       ".SH NAME\nstackpipe%s \\- %s\n.SH SYNOPSIS\n.nf\n",
	       suffix, suffix, summary);
	return 0;
}

static void print_man_command(const struct command *command)
{
	print_roff_lines(command->usage);
	puts(".fi\n.SH DESCRIPTION");
	print_roff_lines(command->about);
	puts(".SH OPTIONS");
	FOR_EACH_OPTION(spec, command) {
		fputs(".TP\n\\fB", stdout);
		print_option_name(spec, "-");
		puts("\\fR");
		print_roff_lines(spec->help);
	}
	puts(".SH EXAMPLES\n.nf");
	print_roff_lines(command->examples);
	puts(".fi\n.SH SEE ALSO\n.BR stackpipe (1)");
}

static void print_man_overview()
{
	puts("stackpipe COMMAND [OPTION...]\n.fi\n.SH COMMANDS");
	for (size_t i = 0; commands[i]; i++)
		printf(".TP\n.BR stackpipe-%s (1)\n%s\n", commands[i]->name, commands[i]->summary);
	puts(".PP");
	print_roff_lines(EXIT_STATUS_HELP);
}

[[nodiscard]] static int write_man_pages(const char *directory)
{
	for (size_t i = 0; commands[i]; i++) {
		char suffix[NAME_MAX];
		snprintf(suffix, sizeof(suffix), "-%s", commands[i]->name);
		int err = begin_man_page(directory, suffix, commands[i]->summary);
		if (err)
			return err;
		print_man_command(commands[i]);
	}
	int err = begin_man_page(directory, "", PROGRAM_SUMMARY);
	if (!err)
		print_man_overview();
	return err;
}

int main(int argc, char **argv)
{
	int err = 0;
	if (argc > 1)
		err = write_man_pages(argv[1]);
	else
		print_markdown();
	if (!err && fflush(stdout))
		err = -errno;
	if (err)
		log_line("cannot write to %s: %s", argc > 1 ? argv[1] : "stdout", strerror(-err));
	return err ? EXIT_FAILED : EXIT_OK;
}
