/* `stackpipe record` */
#include <signal.h>
#include <sys/signalfd.h>

#include "base/log.h"
#include "cli/commands.h"
#include "daemon/run/session.h"
#include "producer/perf/module.h"

static constexpr int64_t FILE_INTERVAL = 10 * MILLISECOND;
static constexpr int64_t CONTINUOUS_INTERVAL = 53 * MILLISECOND; /* in step with no common timer */
static constexpr int64_t DEFAULT_PERIOD = 60 * SECOND;
static constexpr int64_t DEFAULT_TIMEOUT = 30 * SECOND;

static int record_to_daemon(const struct recorder_options *recording, bool is_quiet)
{
	sigset_t stops;
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGHUP);
	sigprocmask(SIG_BLOCK, &stops, nullptr);

	const struct native_module *module;
	struct recorder *recorder;
	struct recorder_report report = {};
	if (!native_module_load(&module, &report.error) &&
	    !module->open_recorder(&recorder, recording, &report.error)) {
		if (!is_quiet)
			log_line("recording to %s", recording->socket);
		module->run_recorder(recorder, signalfd(-1, &stops, SFD_CLOEXEC), &report);
	}
	return recorder_report_log(&report, is_quiet) ? EXIT_OK : EXIT_FAILED;
}

static int check_usage(const struct options *options)
{
	if (!vector_is_empty(&options->inputs))
		return report_usage_error("record takes no command; use: stackpipe run -- %s",
					  options->inputs.items[0]);
	if (!!options->pid + !!options->cgroup + options->all != 1)
		return report_usage_error("give exactly one of --pid, --cgroup and --all");
	if (options->pid > INT32_MAX)
		return report_usage_error("--pid takes a process id, not %llu",
					  (unsigned long long)options->pid);
	bool has_file_options =
		!vector_is_empty(&options->output_files) || !vector_is_empty(&options->exports) ||
		!vector_is_empty(&options->formats) || !vector_is_empty(&options->plugins) ||
		!vector_is_empty(&options->labels) || !vector_is_empty(&options->ignore_paths) ||
		!vector_is_empty(&options->trim_paths);
	if (options->socket && has_file_options)
		return report_usage_error(
			"-o and the options for outputs do not apply with --socket, where the daemon's do");
	if (options->period_nanos && !options->socket)
		return report_usage_error("--period applies only with --socket");
	return 0;
}

static int record_processes(const struct options *parsed)
{
	static struct options options;
	options = *parsed;
	int status = check_usage(&options);
	if (status)
		return status;
	if (!options.interval_nanos)
		options.interval_nanos = options.socket ? CONTINUOUS_INTERVAL : FILE_INTERVAL;
	if (options.interval_nanos < MIN_RECORDER_INTERVAL)
		return report_usage_error("--interval must be at least 50us");

	struct recorder_options recording = {
		.target = options.pid	   ? RECORD_PROCESS
			  : options.cgroup ? RECORD_CGROUP
					   : RECORD_HOST,
		.pid = (pid_t)options.pid,
		.cgroup = options.cgroup,
		.socket = options.socket,
		.service = options.service,
		.interval_nanos = options.interval_nanos,
		.duration_nanos = options.duration_nanos,
		.is_continuous = options.socket,
		.period_nanos = options.period_nanos ? options.period_nanos : DEFAULT_PERIOD,
		.timeout_nanos = options.timeout_nanos ? options.timeout_nanos : DEFAULT_TIMEOUT,
		.has_timestamps = options.sample_per_context,
	};
	if (options.socket)
		return record_to_daemon(&recording, options.quiet);
	if (vector_is_empty(&options.output_files) && vector_is_empty(&options.exports))
		vector_push(&options.output_files, DEFAULT_RUN_OUTPUT);
	return run_recording_session(&options, &recording);
}

const struct command record_command = {
	.name = "record",
	.bit = RECORD,
	.run = record_processes,
	.summary = "profile processes that are already running",
	.usage =
		"stackpipe record (--pid PID | --cgroup PATH | --all) [-o FILE... | --socket PATH]",
	.about =
		"Samples native stacks until --duration is over, the process exits or a signal arrives.\n"
		"With -o it writes one profile, by default " DEFAULT_RUN_OUTPUT
		", at an interval of 10ms. With\n"
		"--socket it sends the daemon a profile for each process and period, at an interval of 53ms.",
	.examples = "  stackpipe record --pid 1234 --duration 30s -o server.pb.gz\n"
		    "  stackpipe record --all --socket /run/stackpipe/socket\n",
};
