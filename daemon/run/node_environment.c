#include "daemon/run/node_environment.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/install.h"

static constexpr int64_t DEFAULT_PERIOD_NANOS = SECOND;

/* node/lib/preload.js recognizes the option by this exact text. */
static const char *format_node_options(struct buffer *buffer, const char *script)
{
	const char *inherited = getenv("NODE_OPTIONS");
	buffer_puts(buffer, "--require \"");
	for (const char *character = script; *character; character++)
		buffer_printf(buffer, strchr("\"\\", *character) ? "\\%c" : "%c", *character);
	buffer_printf(buffer, "\" %s", inherited ? inherited : "");
	return buffer_get_string(buffer);
}

int node_environment_set(const struct options *options, const char *socket_path,
			 struct error *error)
{
	char script[PATH_MAX], period[32], interval[32];
	int err = find_installed_file(script, "node/register.js", error);
	if (err)
		return err;
	snprintf(period, sizeof(period), "%" PRId64 "ns",
		 options->period_nanos ? options->period_nanos : DEFAULT_PERIOD_NANOS);
	snprintf(interval, sizeof(interval), "%" PRId64 "ns",
		 options->interval_nanos ? options->interval_nanos : DEFAULT_RUN_INTERVAL_NANOS);

	struct buffer node_options = {};
	const char *const variables[][2] = {
		{ "NODE_OPTIONS", format_node_options(&node_options, script) },
		{ "STACKPIPE_RUN", "1" },
		{ "STACKPIPE_SOCKET", socket_path },
		{ "STACKPIPE_PERIOD", period },
		{ "STACKPIPE_INTERVAL", interval },
		{ "STACKPIPE_HEAP", options->heap ? "1" : "0" },
		{ "STACKPIPE_ALLOC", options->alloc ? "1" : "0" },
		{ "STACKPIPE_LINES", options->lines ? "1" : "0" },
		{ "OTEL_SERVICE_NAME", options->service },
	};
	bool has_failed = node_options.failed;
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		has_failed |= variables[i][1] && setenv(variables[i][0], variables[i][1], true);
	buffer_free(&node_options);
	return has_failed ? error_set_no_memory(error) : 0;
}

int node_environment_enable_perf_map(struct error *error)
{
	char script[PATH_MAX];
	int err = find_installed_file(script, "remove_v8_log.cjs", error);
	if (err)
		return err;
	struct buffer node_options = {};
	format_node_options(&node_options, script);
	buffer_puts(&node_options, " --perf-basic-prof --interpreted-frames-native-stack");
	if (!buffer_get_string(&node_options) || setenv("NODE_OPTIONS", node_options.data, true))
		err = error_set_no_memory(error);
	buffer_free(&node_options);
	return err;
}

bool node_environment_enables_profiler(text_t environment)
{
	while (environment.size) {
		text_t entry = text_cut(&environment, '\0');
		if (text_starts_with(entry, TEXT("NODE_OPTIONS=")))
			return text_contains(entry, TEXT("/node/register.js"));
	}
	return false;
}
