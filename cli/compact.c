/* `stackpipe compact`. */
#include <errno.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/values.h"
#include "cli/commands.h"
#include "compaction/store_walk.h"

static void log_message(struct compaction *, const char *message)
{
	log_line("%s", message);
}

static void discard_message(struct compaction *, const char *)
{
}

static void log_summary(const struct compaction_result *result)
{
	if (!result->removed_files && !result->segments) {
		log_line("no file was compacted");
		return;
	}
	log_line("compacted %s file%s (%s) into %s new segment%s (%s)",
		 format_count(result->removed_files).text, get_plural_suffix(result->removed_files),
		 format_size(result->removed_bytes).text, format_count(result->segments).text,
		 get_plural_suffix(result->segments), format_size(result->segment_bytes).text);
}

static int compact_store(const struct options *options)
{
	if (vector_get_count(&options->inputs) != 1)
		return report_usage_error("compact takes one directory");
	int64_t age = COMPACTION_DEFAULT_AGE;
	if (options->older_than && !parse_duration(options->older_than, &age))
		return report_usage_error("--older-than takes %s, not '%s'",
					  describe_expected_duration(options->older_than),
					  options->older_than);

	const char *directory = options->inputs.items[0];
	struct stat status;
	int code = stat(directory, &status) ? errno : S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
	if (code) {
		log_line("%s: %s", directory, strerror(code));
		return EXIT_FAILED;
	}

	struct compaction compaction = {
		.directory = directory,
		.cutoff = { compaction_get_cutoff_time(clock_get_nanos(CLOCK_REALTIME), age),
			    INT64_MAX },
		.on_skip = options->quiet ? discard_message : log_message,
		.on_error = log_message,
	};
	compaction_run(&compaction);
	if (!options->quiet)
		log_summary(&compaction.result);
	return compaction.result.error_count ? EXIT_FAILED : EXIT_OK;
}

const struct command compact_command = {
	.name = "compact",
	.bit = COMPACT,
	.run = compact_store,
	.summary = "replace a store's old files with hourly segments",
	.usage = "stackpipe compact DIR [--older-than DURATION]",
	.about =
		"Replaces the old pprof and OTLP files of a store, or of a directory in one, with a segment\n"
		"for each directory and hour. Every command reads a segment as it read those files. The\n"
		"daemon does the same by itself, and may be running meanwhile.",
	.examples = "  stackpipe compact /var/lib/stackpipe\n"
		    "  stackpipe compact profiles --older-than 0s\n",
};
