#include "analysis/labels.h"
#include "cli/commands.h"

const struct command labels_command = {
	.name = "labels",
	.bit = LABELS,
	.run = labels_run,
	.summary = "show what --filter can select",
	.usage = "stackpipe labels INPUT...",
	.about =
		"Lists the keys of the labels and the resource attributes, and the share of each value.",
	.examples = "  stackpipe labels app.pb.gz\n"
		    "  stackpipe labels /var/lib/stackpipe/shop --since 1h --sample-type wall\n",
};
