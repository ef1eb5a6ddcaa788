#include "analysis/diff.h"
#include "cli/commands.h"

const struct command diff_command = {
	.name = "diff",
	.bit = DIFF,
	.run = diff_run,
	.summary = "compare two sets of runs",
	.usage = "stackpipe diff BASE... --against NEW... [-o FILE.html] [--fail-above PERCENT]",
	.about =
		"Each file or directory is one run. A change is that of a mean, as a percentage of the base\n"
		"total. It is a regression if the total, or one function's self value, grew by more than the\n"
		"threshold and noise does not explain it. If noise could, the verdict is inconclusive.\n"
		"By default, runs are divided by their iteration counts if they have them, and by their\n"
		"durations if they are from a store.",
	.examples =
		"  stackpipe diff main/*.pb.gz --against branch/*.pb.gz --fail-above 5 -o diff.html\n"
		"  stackpipe diff old.pb.gz --against new.pb.gz --per total --json\n"
		"  stackpipe diff store/ --since 2h --until 1h --against store/ --against-since 1h"
		" --markdown\n",
};
