/* What one profile costs. Lists have the milliseconds of each round. */
#include <stackpipe/encoder.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "producer/bench.h"

#define WARM_UP 5
#define TRIM_SECONDS 3

static void add_time(struct buffer *list, long round, int64_t nanos)
{
	if (round >= 0)
		buffer_printf(list, "%s%.4f", list->size ? "," : "", (double)nanos / MILLISECOND);
}

/* User and system time, with that of io_uring's threads. */
static int64_t sum_cpu_time(char **pids)
{
	int64_t total = 0;
	for (clockid_t clock; *pids; pids++) {
		exit_on_error(clock_getcpuclockid((pid_t)strtol(*pids, nullptr, 10), &clock),
			      "read a clock");
		total += clock_get_nanos(clock);
	}
	return total;
}

static void measure_storing(struct arguments *arguments, replay_fn *replay)
{
	struct stackpipe_producer *producer = open_producer(nullptr);
	struct buffer daemon = {}, all = { 0 };
	for (long round = -WARM_UP; round < arguments->count; round++) {
		int64_t theirs = -sum_cpu_time(arguments->rest),
			own = -clock_get_nanos(CLOCK_PROCESS_CPUTIME_ID);
		exit_on_error(replay(&arguments->recording, stackpipe_begin(producer)), "commit");
		exit_on_error(stackpipe_flush(producer, -1), "store");
		own += clock_get_nanos(CLOCK_PROCESS_CPUTIME_ID);
		usleep(1000); /* so that the workers are asleep, and their clocks are up to date */
		theirs += sum_cpu_time(arguments->rest);
		add_time(&daemon, round, theirs);
		add_time(&all, round, theirs + own);
	}
	printf("{\"daemon\":[%s],\"all\":[%s]}\n", buffer_get_string(&daemon),
	       buffer_get_string(&all));
}

void measure_tree(struct arguments *arguments)
{
	measure_storing(arguments, replay_tree);
}

void measure_stacks(struct arguments *arguments)
{
	measure_storing(arguments, replay_stacks);
}

void measure_library(struct arguments *arguments)
{
	struct stackpipe_writer *writer = stackpipe_writer_new();
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	const char *format = arguments->rest[0];
	struct stackpipe_encode_options options = { sizeof(options), format,
						    .gzip = !strcmp(format, "pprof") };
	struct buffer all = {};
	for (long round = -WARM_UP; round < arguments->count; round++) {
		const struct stackpipe_profile *profile;
		size_t size;
		void *bytes;
		int64_t start = clock_get_nanos(CLOCK_PROCESS_CPUTIME_ID);
		exit_on_error(replay_tree(&arguments->recording, writer), "commit");
		const void *raw = stackpipe_writer_bytes(writer, &size);
		exit_on_error(stackpipe_normalize(normalizer, raw, size, nullptr, &profile),
			      "normalize");
		exit_on_error(stackpipe_encode(profile, &options, &bytes, &size), "encode");
		free(bytes);
		add_time(&all, round, clock_get_nanos(CLOCK_PROCESS_CPUTIME_ID) - start);
	}
	printf("{\"all\":[%s]}\n", buffer_get_string(&all));
}

static int64_t time_write(struct arguments *arguments, struct stackpipe_producer *producer)
{
	int64_t start = clock_get_nanos(CLOCK_THREAD_CPUTIME_ID);
	exit_on_error(replay_tree(&arguments->recording, stackpipe_begin(producer)), "commit");
	int64_t nanos = clock_get_nanos(CLOCK_THREAD_CPUTIME_ID) - start;
	exit_on_error(stackpipe_flush(producer, -1), "store");
	return nanos;
}

static int64_t time_copy(const struct buffer *tables, struct buffer *copy)
{
	int64_t start = clock_get_nanos(CLOCK_THREAD_CPUTIME_ID);
	buffer_clear(copy);
	for (int table = 0; table < RAW_TABLE_COUNT; table++)
		buffer_append_text(copy, buffer_get_text(&tables[table]));
	return clock_get_nanos(CLOCK_THREAD_CPUTIME_ID) - start;
}

void measure_writing(struct arguments *arguments)
{
	struct stackpipe_producer *producer = open_producer(nullptr);
	struct buffer warm = {}, cold = { 0 }, copies = { 0 }, copy = { 0 };
	for (long round = -WARM_UP; round < arguments->count; round++) {
		add_time(&copies, round, time_copy(arguments->recording.normalizer.raw, &copy));
		add_time(&warm, round, time_write(arguments, producer));
	}
	for (long round = 0; round < 3; round++) {
		sleep(TRIM_SECONDS);
		add_time(&cold, round, time_write(arguments, producer));
	}
	printf("{\"warm\":[%s],\"cold\":[%s],\"memcpy\":[%s]}\n", buffer_get_string(&warm),
	       buffer_get_string(&cold), buffer_get_string(&copies));
}
