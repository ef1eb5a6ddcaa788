#include "analysis/list.h"
#include "cli/commands.h"

const struct command list_command = {
	.name = "list",
	.bit = LISTING,
	.run = list_run,
	.summary = "show a function's source, with values by line",
	.usage = "stackpipe list REGEX INPUT...",
	.about =
		"Merges the inputs, and prints the source of each function whose name matches REGEX.\n"
		"If a file is absent, its text comes from the sourcesContent of a map under --source-maps.",
	.examples = "  stackpipe list '^parseJson$' app.pb.gz\n"
		    "  stackpipe list render profiles/ --source-maps dist --trim-path /build/app\n",
};
