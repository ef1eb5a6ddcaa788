/* `stackpipe run` */
#include <string.h>

#include "cli/commands.h"
#include "daemon/run/session.h"

static int run_and_profile(const struct options *parsed)
{
	static struct options options;
	options = *parsed;
	if (vector_is_empty(&options.inputs))
		return report_usage_error("name a command, as in: stackpipe run -- node app.js");
	if (options.heap && options.alloc)
		return report_usage_error(
			"--heap and --alloc exclude each other, as V8 has one heap sampler");
	if (options.sampler == SAMPLER_NATIVE && (options.heap || options.alloc || options.lines))
		return report_usage_error(
			"--heap, --alloc and --lines need V8's sampler, not --sampler native");
	for (uint32_t i = 0; i < vector_get_count(&options.output_files); i++) {
		if (strcmp(options.output_files.items[i], "-") == 0)
			return report_usage_error("stdout is the command's: give -o a file");
	}
	if (vector_is_empty(&options.output_files) && vector_is_empty(&options.exports))
		vector_push(&options.output_files, DEFAULT_RUN_OUTPUT);
	vector_push(&options.source_maps, ".");
	return run_session(&options);
}

const struct command run_command = {
	.name = "run",
	.bit = RUN,
	.run = run_and_profile,
	.summary = "profile a command",
	.usage = "stackpipe run [-o FILE...] [--lines] [--heap | --alloc] -- COMMAND...",
	.about =
		"Profiles every process that COMMAND starts, with no daemon and no change to the program:\n"
		"Node with V8's sampler, and others with the native one. If there are both, the native stacks\n"
		"go to NAME.native.pb.gz and so on. Sources under the working directory are mapped. The\n"
		"default output is " DEFAULT_RUN_OUTPUT
		", and the default interval 1ms. It exits as COMMAND does.",
	.examples = "  stackpipe run -o app.pb.gz -o app.otlp -- node app.js\n"
		    "  stackpipe run -o build.html -- make\n"
		    "  stackpipe run --heap -o tests.pb.gz -- npm test\n",
};
