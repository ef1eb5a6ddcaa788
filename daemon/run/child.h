/* The user's command under `stackpipe run`. It gets our stdio, and the signals sent to us. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "supervisor/loop.h"

struct child {
	struct watch signals;
	struct loop *loop;
	pid_t pid;  /* 0 once it has exited */
	int status; /* from waitpid() */
};

/* `argv` ends with nullptr. */
[[nodiscard]] int child_start(struct child *child, struct loop *loop, const char *const *argv,
			      struct error *error);

/* The exit status that a shell reports when child_start() fails with `err`. */
int child_get_start_failure_status(int err);

/* Forwards and clears the loop's stop signal, if it has one. */
void child_forward_signal(struct child *child);

/* Returns the child's exit status, or ends this process with the signal that ended the child. */
int child_propagate_exit(const struct child *child);
