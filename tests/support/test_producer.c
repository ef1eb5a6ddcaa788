/* A live producer controlled by tests. It prints one line for each `COMMAND [A [B]]` on stdin. */
#include "support/test_producer.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

#define THREADS 4

static struct stackpipe_producer *producer;
static struct stackpipe_writer *open_writer;

void add_marked_tree(struct stackpipe_writer *writer, long mark, long nodes)
{
	char name[32];
	size_t size = (size_t)snprintf(name, sizeof(name), "mark-%ld", mark);
	struct stackpipe_node top[] = {
		{ 0 }, { .name = stackpipe_add_string(writer, name, size), .hits = 1 }
	};
	top[1].script = stackpipe_add_static_string(writer, getenv("MARK_SCRIPT"));
	top[1].line = 1;
	stackpipe_add_nodes(writer, top, 2);
	uint32_t other = stackpipe_add_static_string(writer, "work");
	for (uint32_t id = 2; id <= nodes; id++)
		stackpipe_add_nodes(
			writer, &(struct stackpipe_node){ id / 2, other, .line = id, .hits = 1 },
			1);
}

int commit_time(struct stackpipe_writer *writer)
{
	return stackpipe_commit(writer,
				&(struct stackpipe_info){ .size = sizeof(struct stackpipe_info),
							  .kind = STACKPIPE_TIME });
}

static long commit(long mark, long nodes)
{
	struct stackpipe_writer *writer = stackpipe_begin(producer);
	add_marked_tree(writer, mark, nodes);
	return commit_time(writer);
}

static long begin(long mark, long nodes)
{
	open_writer = stackpipe_begin(producer);
	add_marked_tree(open_writer, mark, nodes);
	return 0;
}

static long flush(long millis, long unused)
{
	return stackpipe_flush(producer, (int)millis) + unused;
}

/* Never returns. Prints each mark once the daemon has that profile. */
static long stream(long mark, long pause_micros)
{
	for (;; mark++) {
		if (!commit(mark, 100))
			printf("%ld\n", mark);
		usleep((useconds_t)pause_micros);
	}
	return 0;
}

static long flood(long nodes, long count)
{
	long committed = 0;
	for (long i = 0; i < count; i++)
		committed += !commit(i, nodes);
	return committed;
}

struct thread_range {
	pthread_t thread;
	long first, count, failures;
};

static void *commit_range(void *argument)
{
	struct thread_range *thread_range = argument;
	for (long i = 0; i < thread_range->count; i++)
		thread_range->failures += commit(thread_range->first + i, 100) < 0;
	return nullptr;
}

static long commit_in_threads(long first, long each)
{
	struct thread_range ranges[THREADS];
	long failures = 0;
	for (int i = 0; i < THREADS; i++) {
		ranges[i] = (struct thread_range){ .first = first + i * each, .count = each };
		pthread_create(&ranges[i].thread, nullptr, commit_range, &ranges[i]);
	}
	for (int i = 0; i < THREADS; i++) {
		pthread_join(ranges[i].thread, nullptr);
		failures += ranges[i].failures;
	}
	return failures;
}

/* The open profile belongs to the parent. The child commits its own. */
static long commit_in_child(long mark, long nodes)
{
	int status;
	pid_t child = fork();
	if (!child)
		_exit(commit_time(open_writer) != -ECANCELED || commit(mark, nodes) < 0 ||
		      flush(10000, 0));
	waitpid(child, &status, 0);
	return status ? -1 : commit_time(open_writer);
}

static const struct {
	const char *name;
	long (*run)(long a, long b);
} commands[] = {
	{ "commit", commit },
	{ "begin", begin },
	{ "flush", flush },
	{ "stream", stream },
	{ "flood", flood },
	{ "threads", commit_in_threads },
	{ "fork", commit_in_child },
	{ "garbage", write_garbage },
	{ "rewrite", rewrite_while_read },
};

static void run_command(char *line)
{
	char *rest = line + strcspn(line, " \n"), reason[400];
	text_t name = { line, (size_t)(rest - line) };
	long a = strtol(rest, &rest, 10), b = strtol(rest, nullptr, 10);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (text_equal(name, text_from_string(commands[i].name))) {
			printf("%ld\n", commands[i].run(a, b));
			return;
		}
	}
	stackpipe_producer_error(producer, reason, sizeof(reason));
	puts(reason);
}

int main(void)
{
	setlinebuf(stdout);
	struct stackpipe_producer_options options = { .size = sizeof(options), .wait_ms = 10000 };
	if (stackpipe_producer_open(&options, &producer))
		return 1;
	for (char line[100]; fgets(line, sizeof(line), stdin);)
		run_command(line);
	stackpipe_producer_close(producer);
	return 0;
}
