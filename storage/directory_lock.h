/* Keeps a second daemon out of a store or a spool. The kernel releases the lock when its holder
 * exits. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct directory_lock {
	int directory; /* from root_open(); not owned */
	int fd;	       /* of the lock file, or -1 */
	pid_t daemon_pid;
};

/*
 * Takes the lock, unless this process or the one that forked it already has the current lock file.
 * Returns -EBUSY, with the holder's pid in the message, if another daemon has it.
 */
[[nodiscard]] int directory_lock_acquire(struct directory_lock *lock, struct error *error);

/* Whether the lock was taken, and its file has not been removed since. */
bool directory_lock_is_held(const struct directory_lock *lock);
