/* A file that is written without a visible name, and then linked atomically. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct staged {
	int directory; /* not owned */
	int fd;
	char source[48]; /* the name to link from, relative to `directory` */
	bool is_named;
};

[[nodiscard]] int staged_open(struct staged *file, int directory, mode_t mode);

/* Links the file as `name`, replacing any file with that name. */
[[nodiscard]] int staged_replace(struct staged *file, const char *name);

/* Deletes the file unless it was linked. Idempotent. */
void staged_close(struct staged *file);
