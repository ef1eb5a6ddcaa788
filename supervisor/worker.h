/* A child process of the supervisor, with a control socket. It dies when the supervisor does. */
#pragma once

#include <sys/types.h>

#include "supervisor/loop.h"

struct worker {
	struct watch control; /* readable for a message, and when the process has ended */
	struct loop *loop;
	pid_t pid; /* 0 while it is not running */
	uint64_t message_count;
};

struct worker_spec {
	const char *name; /* as `ps` shows it: at most 15 characters */
	/* Returns 0 or a negative errno. */
	int (*main)(int control, void *argument);
	void *argument;
	/* The descriptors that it keeps, besides stdout and stderr. nullptr keeps them all. */
	const int *keep;
	size_t keep_count;
	uint64_t memory_limit; /* 0 for none */
};

/* `loop` may be nullptr, for a worker whose control socket the caller reads itself. */
int worker_start(struct worker *worker, struct loop *loop, const struct worker_spec *plan,
		 void (*ready)(struct watch *control));

/* Kills the worker, waits for it, and returns its wait status, or 0 if it was not started. */
int worker_stop(struct worker *worker);

/*
 * Kills a worker that has a loop, which reaps it later. Unlike worker_stop(), this does not wait
 * for a process that is in uninterruptible disk I/O.
 */
void worker_kill(struct worker *worker);

/* Returns a number that changes when a running worker uses CPU time or sends a message. */
uint64_t worker_get_progress(const struct worker *worker);

/* Returns 1 for a message, 0 for none yet, or -EPIPE after an exit or a message that is too short.
 */
int worker_receive_within(struct worker *worker, void *message, size_t min_size, size_t max_size,
			  int *fd);

static inline int worker_receive(struct worker *worker, void *message, size_t size)
{
	return worker_receive_within(worker, message, size, size, nullptr);
}

/* Returns such as "was killed by signal 9 (Killed)", valid until the next call. */
const char *describe_exit(int status);
