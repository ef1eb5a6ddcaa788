/* File operations in batches: through io_uring, or system calls where that is denied. */
#pragma once

#include <liburing.h>

#include "base/util.h"

#define DISK_MAX_OPERATIONS 256

struct disk_operation {
	enum {
		DISK_WRITE,
		DISK_SYNC,
		DISK_LINK
	} kind;
	int fd;		  /* of the file, or for a link the directory */
	const char *data; /* the bytes to write, or the name to link from */
	size_t size;
	const char *name; /* to link to */
	bool is_chained;  /* runs only after the previous operation has succeeded */
	int result; /* 0 or a negative errno; that of the previous one, if chained and failed */
};

struct disk {
	struct io_uring ring;
	bool has_ring;
};

void disk_init(struct disk *disk);

/* Returns when all `operations` are complete. Separate chains run concurrently. */
void disk_run(struct disk *disk, struct disk_operation *operations, size_t count);
