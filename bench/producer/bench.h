/* A live producer for the benchmarks. Each mode prints one JSON object. */
#pragma once

#include <stackpipe/producer.h>

#include "normalizer/normalizer.h"

/* A profile in memory, as a profiler would have it before handing it over. */
struct recording {
	struct stackpipe_normalizer normalizer;
	u32_vector locations; /* of each normalized sample in turn, leaf first */
	u32_vector depths;
};

void recording_load(struct recording *recording, const char *path);

/* Each writes it through the public interface, and commits. */
typedef int replay_fn(const struct recording *recording, struct stackpipe_writer *writer);
replay_fn replay_tree, replay_stacks;

struct stackpipe_producer *open_producer(const char *socket);

/* Ends the program unless `result` is 0. */
void exit_on_error(int result, const char *what);

struct arguments {
	struct recording recording;
	long count;
	char **rest;
};

/* cost.c */
void measure_tree(struct arguments *arguments);
void measure_stacks(struct arguments *arguments);
void measure_library(struct arguments *arguments);
void measure_writing(struct arguments *arguments);

/* load.c */
void stay_idle(struct arguments *arguments);
void send_steadily(struct arguments *arguments);
void flood(struct arguments *arguments);
void send_large_profiles(struct arguments *arguments);
void measure_latency(struct arguments *arguments);
void send_new_names(struct arguments *arguments);
