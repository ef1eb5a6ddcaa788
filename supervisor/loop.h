/* The supervisor's event loop. Signals that ask it to stop become events. */
#pragma once

#include <signal.h>
#include <sys/epoll.h>

#include "base/util.h"

struct watch {
	int fd;
	void (*ready)(struct watch *watch);
};

struct loop {
	int epoll;
	struct watch signals;
	int signal; /* the latest of SIGINT, SIGTERM and SIGHUP; the owner clears it */
	bool signal_is_from_terminal;
	sigset_t stop_signals;
	struct epoll_event events[64];
	int event_count;
};

/* Blocks those signals, which workers inherit: only the supervisor decides when they stop. */
int loop_init(struct loop *loop);
void loop_free(struct loop *loop);

int loop_add(struct loop *loop, struct watch *watch);

/* Stops watching. The watch may be freed right after, even inside a callback. */
void loop_remove(struct loop *loop, struct watch *watch);

/* The same, and closes its descriptor. It may be called again. */
void loop_close(struct loop *loop, struct watch *watch);

/* Runs the callbacks of what is ready, waiting until a monotonic `deadline` unless it is 0. */
void loop_run_once(struct loop *loop, int64_t deadline);

/* Ends the process by `signal`, as a shell expects of an interrupted command. */
[[noreturn]] void raise_fatal_signal(int signal);
