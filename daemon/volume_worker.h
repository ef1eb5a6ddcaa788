/*
 * The process that measures free space and restores removed directories, so that the event loop
 * never waits for a disk. It is separate from the retention worker, whose sweeps can take minutes.
 */
#pragma once

#include "base/error.h"
#include "storage/capacity.h"

/* `total` and `free` are set. `total` is 0 if the file system has no such limit. */
struct volume_report {
	struct error error; /* the directories cannot be used */
	bool were_directories_restored;
	bool is_spool_on_store_volume;
	struct space bytes, inodes, spool_bytes;
};

/* Responds to each one-byte request with a report. `directories` is a struct data_directories. */
int volume_worker_main(int control, void *directories);
