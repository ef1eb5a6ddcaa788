#include "analysis/top.h"
#include "cli/commands.h"

const struct command top_command = {
	.name = "top",
	.bit = TOP,
	.run = top_run,
	.summary = "show the hottest functions",
	.usage = "stackpipe top INPUT...",
	.about =
		"Merges the inputs, and lists each function's own amount and that with its callees.\n"
		"It reads what 'stackpipe convert' reads.",
	.examples =
		"  stackpipe top app.pb.gz\n"
		"  stackpipe top profiles/ --sample-type cpu --filter route=/cart --sort total\n"
		"  stackpipe top /var/lib/stackpipe/shop/api/time --since 15m --focus checkout --by line\n"
		"  perf script | stackpipe top - --json\n",
};
