/*
 * Symbolization runs in a child process for each binary, with no privileges and no way to open a
 * file. A file that is malformed or that changes can therefore cost only its own names, and the
 * memory that its debug information needs is returned at once.
 */
#pragma once

#include "symbolizer/binary.h"

/* Lets the caller do other work while the child runs. It must not use any binary. */
struct resolver_waiter {
	void (*wait_until_readable)(struct resolver_waiter *waiter, int fd);
};

/* Gives the frames that are new since the last call their lines. `waiter` may be nullptr. */
void binary_resolve_frames(struct binary *binary, struct resolver_waiter *waiter);

/* Opens a perf map unless it is open, and updates `identity.size`. */
void binary_refresh_perf_map(struct binary *binary);
