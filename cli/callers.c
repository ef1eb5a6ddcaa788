#include "analysis/callers.h"
#include "cli/commands.h"

const struct command callers_command = {
	.name = "callers",
	.bit = CALLERS,
	.run = callers_run,
	.summary = "show who calls a function, and what it calls",
	.usage = "stackpipe callers REGEX INPUT...",
	.about =
		"Merges the inputs, and lists the callers and the callees of each function whose name\n"
		"matches REGEX. A call counts once in a sample, even if the stack repeats it.",
	.examples = "  stackpipe callers '^parseJson$' app.pb.gz\n"
		    "  stackpipe callers malloc profiles/ --hide '^std::' --json\n",
};
