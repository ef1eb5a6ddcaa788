/* `stackpipe send`: this process is the producer, and the daemon does the rest. */
#include <stackpipe/producer.h>

#include "base/log.h"
#include "base/values.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "producer/readers/reader.h"
#include "shm/handshake.h"
#include "supervisor/batch/inputs.h"

#define DEFAULT_TIMEOUT (60 * SECOND)
#define CONNECT_TIMEOUT_MS 5000

struct sender {
	const struct options *options;
	struct stackpipe_producer *producer;
	struct reader reader;
	struct member_reader members;
	uint64_t stored_count, failed_count, skipped_count, unreadable_count;
	bool is_aborted;
};

static void log_send_failure(struct sender *sender, const char *name, int err)
{
	char reason[ERROR_MESSAGE_SIZE];
	stackpipe_producer_error(sender->producer, reason, sizeof(reason));
	if (err == -EREMOTEIO)
		log_line("%s: the daemon rejected the profile: %s", name, reason);
	else if (err == -EMSGSIZE)
		log_line("%s: the profile is larger than the daemon's max_profile_size", name);
	else if (err == -ETIMEDOUT)
		log_line("%s: the daemon did not store the profile in time", name);
	else
		log_line("%s: not stored: %s", name, err == -ENOTCONN ? reason : strerror(-err));
	sender->failed_count++;
	sender->is_aborted = err == -ETIMEDOUT || err == -ENOTCONN;
}

static void send_file(struct sender *sender, const struct input_file *file)
{
	const struct options *options = sender->options;
	struct reader *reader = &sender->reader;
	struct stackpipe_writer *writer = stackpipe_begin(sender->producer);
	reader->reads_line_hits = options->lines;
	if (input_read(file, &sender->members, reader, writer, options->time_nanos)) {
		stackpipe_abort(writer);
		log_input_error(file, &reader->result.error, options->quiet);
		bool is_failure = !input_is_skippable(file, &reader->result.error);
		++*(is_failure ? &sender->failed_count : &sender->skipped_count);
		return;
	}

	struct stackpipe_info *info = &reader->info;
	if (options->interval_nanos && info->kind == STACKPIPE_TIME &&
	    !(info->flags & STACKPIPE_EXACT_INTERVAL))
		info->interval = options->interval_nanos;
	int64_t timeout = options->timeout_nanos ? options->timeout_nanos : DEFAULT_TIMEOUT;
	int err = stackpipe_commit(writer, info);
	/* One at a time, so that a rejection is known to be this file's. */
	if (err >= 0)
		err = stackpipe_flush(sender->producer, (int)MIN(timeout / MILLISECOND, INT32_MAX));
	if (err)
		log_send_failure(sender, input_get_name(file), err);
	sender->stored_count += !err;
	sender->unreadable_count += reader->result.unreadable + reader->result.unreadable_lines;
	log_input_warnings(file, &reader->result);
}

static int connect_to_daemon(struct sender *sender, const char *path)
{
	struct stackpipe_producer_options options = {
		.size = sizeof(options),
		.socket = path,
		.service = sender->options->service,
		.flags = STACKPIPE_RELAY,
		.wait_ms = CONNECT_TIMEOUT_MS,
	};
	int err = stackpipe_producer_open(&options, &sender->producer);
	if (err == -ENAMETOOLONG)
		return report_usage_error(
			"a socket's path can have at most 107 bytes, and a service %d",
			NAME_SIZE - 1);

	char reason[ERROR_MESSAGE_SIZE];
	stackpipe_producer_error(sender->producer, reason, sizeof(reason));
	if (!err && !*reason)
		return EXIT_OK;
	log_line("%s", err ? strerror(-err) : reason);
	return EXIT_FAILED;
}

static void print_summary(const struct sender *sender, uint32_t total_count)
{
	struct buffer line = {};
	uint64_t unstored_count = total_count - sender->stored_count - sender->skipped_count;
	buffer_printf(&line, "stored %s profile%s", format_count(sender->stored_count).text,
		      get_plural_suffix(sender->stored_count));
	if (sender->unreadable_count)
		buffer_printf(&line, "; left out %s unreadable sample%s or line%s",
			      format_count(sender->unreadable_count).text,
			      get_plural_suffix(sender->unreadable_count),
			      get_plural_suffix(sender->unreadable_count));
	if (sender->skipped_count)
		buffer_printf(&line, "; skipped %s other file%s",
			      format_count(sender->skipped_count).text,
			      get_plural_suffix(sender->skipped_count));
	if (unstored_count)
		buffer_printf(&line, "; %s not stored", format_count(unstored_count).text);
	if (!sender->options->quiet && buffer_get_string(&line))
		log_line("%s", line.data);
	buffer_free(&line);
}

static int send_inputs(const struct options *options)
{
	const char *path = get_socket_path(options);
	if (vector_is_empty(&options->inputs))
		return report_missing_input();
	if (!path)
		return report_missing_socket();

	struct inputs inputs = {};
	struct sender sender = { .options = options };
	struct error error = {};
	if (inputs_expand(&inputs, options, &error))
		log_line("%s", error.message);
	int status = error.code ? EXIT_FAILED : connect_to_daemon(&sender, path);
	if (!status) {
		for (uint32_t i = 0; i < inputs_get_count(&inputs) && !sender.is_aborted; i++)
			send_file(&sender, inputs_get_file(&inputs, i));
		print_summary(&sender, inputs_get_count(&inputs));
		status = sender.failed_count || !sender.stored_count ? EXIT_FAILED : EXIT_OK;
	}
	stackpipe_producer_close(sender.producer);
	member_reader_free(&sender.members);
	reader_free(&sender.reader);
	inputs_free(&inputs);
	return status;
}

const struct command send_command = {
	.name = "send",
	.bit = SEND,
	.run = send_inputs,
	.summary = "send profile files to the daemon",
	.usage = "stackpipe send --socket PATH [--service NAME] INPUT...",
	.about =
		"Sends each input to the daemon, and exits with 0 once all are stored. It reads what\n"
		"'stackpipe convert' reads. If the daemon restarts meanwhile, each is still stored once.",
	.examples =
		"  stackpipe send --socket /run/stackpipe.sock --service checkout app.cpuprofile\n"
		"  STACKPIPE_SOCKET=/run/stackpipe.sock stackpipe send profiles/\n",
};
