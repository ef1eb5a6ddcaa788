/* `stackpipe convert` */
#include "cli/commands.h"
#include "cli/environment_resource.h"
#include "supervisor/batch/conversion.h"

static int run_convert(const struct options *options)
{
	if (vector_is_empty(&options->inputs))
		return report_missing_input();
	if (options->out_dir
		    ? !vector_is_empty(&options->output_files)
		    : vector_is_empty(&options->output_files) && vector_is_empty(&options->exports))
		return report_usage_error(
			"give either -o FILE or --out-dir DIR, or only --export URL");

	static struct options effective_options;
	effective_options = *options;
	if (!vector_is_empty(&options->exports) &&
	    options_load_environment_resource(&effective_options))
		return report_out_of_memory();
	return conversion_run(&effective_options);
}

const struct command convert_command = {
	.name = "convert",
	.bit = CONVERT,
	.run = run_convert,
	.summary = "convert or merge profile files",
	.usage = "stackpipe convert INPUT... -o FILE [-o FILE...]\n"
		 "       stackpipe convert INPUT... --out-dir DIR [--format LIST]",
	.about =
		"Merges the inputs into each FILE, or converts them one by one into DIR.\n"
		"An input is a file, a directory or -, gzipped or not: a .cpuprofile, a .heapprofile, a raw V8\n"
		"profile, a Chrome trace, pprof, OTLP, JFR, speedscope JSON, perf.data, `perf script` text or\n"
		"folded stacks.\n"
		"An output's name selects its format: .pb.gz, .pprof or .pb for pprof, .otlp or .otlp.gz for\n"
		"OpenTelemetry, .html for a flame graph, .folded, or .json for the normalized tables.",
	.examples = "  stackpipe convert app.cpuprofile -o app.pb.gz -o app.otlp\n"
		    "  stackpipe convert profiles/ -o merged.pb.gz --ignore-path node_modules\n"
		    "  perf script | stackpipe convert - -o flame.html\n"
		    "  stackpipe convert profiles/ --out-dir converted --format pprof,otlp\n"
		    "  stackpipe convert app.cpuprofile --sample-per-context --format json -o -\n",
};
