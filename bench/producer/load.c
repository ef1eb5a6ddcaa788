/* Many producers, or many profiles. A producer here is a connection with a ring of its own. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "producer/bench.h"

#define SMALL_NODES 1000

struct producer_slot {
	struct stackpipe_producer *producer;
};

static struct producer_slot *open_producers(long count)
{
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	struct producer_slot *producers = calloc((size_t)count, sizeof(*producers));
	if (!producers)
		abort();
	for (long i = 0; i < count; i++)
		producers[i].producer = open_producer(nullptr);
	return producers;
}

void stay_idle(struct arguments *arguments)
{
	struct producer_slot *producers = open_producers(arguments->count);
	for (long i = 0; i < arguments->count; i++) {
		exit_on_error(
			replay_tree(&arguments->recording, stackpipe_begin(producers[i].producer)),
			"commit");
		exit_on_error(stackpipe_flush(producers[i].producer, -1), "store");
	}
	free(producers);
	puts("{}");
	pause();
}

/* The recording's first nodes, with names that end in `suffix`. */
static int send_small(const struct recording *recording, struct stackpipe_producer *producer,
		      long suffix)
{
	const struct stackpipe_normalizer *normalizer = &recording->normalizer;
	struct stackpipe_writer *writer = stackpipe_begin(producer);
	for (uint32_t id = 0; id < SMALL_NODES; id++) {
		struct stackpipe_node node = normalizer->tables.nodes.items[id];
		char name[200];
		snprintf(name, sizeof(name), "%.*s%ld",
			 TEXT_ARGS(get_raw_string(normalizer, node.name)->text), suffix);
		node.name = stackpipe_add_string(writer, name, strlen(name));
		node.script = stackpipe_add_static_string(writer, "/srv/app/main.js");
		stackpipe_add_nodes(writer, &node, 1);
	}
	return stackpipe_commit(
		writer, &(struct stackpipe_info){ sizeof(struct stackpipe_info), STACKPIPE_TIME });
}

void send_steadily(struct arguments *arguments)
{
	long count = arguments->count, seconds = strtol(arguments->rest[0], nullptr, 10),
	     failed = 0;
	struct producer_slot *producers = open_producers(count);
	int64_t start = clock_get_nanos(CLOCK_MONOTONIC);
	for (long i = 0; i < count * seconds; i++) {
		int64_t due = start + i * SECOND / count;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
				&(struct timespec){ due / SECOND, due % SECOND }, nullptr);
		failed += send_small(&arguments->recording, producers[i % count].producer, 0) != 0;
	}
	free(producers);
	printf("{\"failed\":%ld,\"seconds\":%.1f}\n", failed,
	       (double)(clock_get_nanos(CLOCK_MONOTONIC) - start) / SECOND);
}

/* Keeps its ring full until `count` profiles are in, or for ever if that is 0. */
void flood(struct arguments *arguments)
{
	struct stackpipe_producer *producer = open_producer(nullptr);
	int64_t start = clock_get_nanos(CLOCK_MONOTONIC);
	for (long sent = 0; !arguments->count || sent < arguments->count;) {
		if (replay_tree(&arguments->recording, stackpipe_begin(producer)))
			usleep(1000);
		else
			sent++;
	}
	exit_on_error(stackpipe_flush(producer, -1), "store");
	printf("{\"seconds\":%.3f}\n", (double)(clock_get_nanos(CLOCK_MONOTONIC) - start) / SECOND);
}

/*
 * Keeps two profiles of `count` nodes in flight, until it is killed. The nodes form chains of the
 * given depth, and one in 100 has a sample if that is more than 100. Prints after the first two.
 */
void send_large_profiles(struct arguments *arguments)
{
	struct stackpipe_producer *producer = open_producer(nullptr);
	uint32_t depth = (uint32_t)strtol(arguments->rest[0], nullptr, 10);
	for (long sent = 1;; sent++) {
		struct stackpipe_writer *writer = stackpipe_begin(producer);
		uint32_t name = stackpipe_add_static_string(writer, "work");
		stackpipe_add_nodes(writer, &(struct stackpipe_node){}, 1);
		for (uint32_t id = 1; id < arguments->count; id++)
			stackpipe_add_nodes(writer,
					    &(struct stackpipe_node){
						    (id - 1) % depth ? id - 1 : 0, name, .line = id,
						    .hits = depth <= 100 || id % 100 == 0 },
					    1);
		int result = stackpipe_commit(
			writer,
			&(struct stackpipe_info){ sizeof(struct stackpipe_info), STACKPIPE_TIME });
		if (result || sent % 2 == 0)
			exit_on_error(stackpipe_flush(producer, -1), "store");
		if (sent == 2)
			puts("{}");
	}
}

void measure_latency(struct arguments *arguments)
{
	struct stackpipe_producer *producer = open_producer(nullptr);
	bool is_whole = arguments->rest[0];
	for (long i = 0; i < arguments->count; i++) {
		usleep(5000);
		int64_t start = clock_get_nanos(CLOCK_MONOTONIC);
		exit_on_error(
			is_whole ? replay_tree(&arguments->recording, stackpipe_begin(producer))
				 : send_small(&arguments->recording, producer, 0),
			"commit");
		exit_on_error(stackpipe_flush(producer, -1), "store");
		printf("%s%.3f", i ? "," : "{\"millis\":[",
		       (double)(clock_get_nanos(CLOCK_MONOTONIC) - start) / MILLISECOND);
	}
	puts("]}");
}

void send_new_names(struct arguments *arguments)
{
	struct stackpipe_producer *producer = open_producer(nullptr);
	long first = strtol(arguments->rest[0], nullptr, 10);
	for (long i = 0; i < arguments->count; i++) {
		exit_on_error(send_small(&arguments->recording, producer, first + i), "commit");
		if (i % 100 == 99)
			exit_on_error(stackpipe_flush(producer, -1), "store");
	}
	puts("{}");
}
