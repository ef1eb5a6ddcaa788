/*
 * The daemon's files. Each is written unnamed, synced, and linked under its time and id, so that it
 * is complete once it is visible and a replay is a no-op. The files of a batch sync concurrently.
 */
#pragma once

#include <limits.h>

#include "shm/jobs.h"
#include "storage/disk.h"
#include "storage/staged_file.h"

#define STORE_BATCH (DISK_MAX_OPERATIONS / 4)

struct stored_file {
	struct buffer bytes;
	struct output_report report;
	struct output_spec output_spec;

	struct staged staged;
	bool owns_directory; /* or shares an earlier file's */
	char name[NAME_MAX + 1];
};

struct store {
	int root;
	const char *extension;
	struct stored_file files[STORE_BATCH];
	size_t count;
};

/* Stores each file that has not failed already, and completes its report. */
void store_flush(struct store *store, struct disk *disk);

/*
 * Makes the directories of a relative `path`, up to its last slash, that do not exist yet. Only the
 * owner can read them, and `group` unless it is NO_GROUP.
 */
[[nodiscard]] int store_make_directories(int root, const char *path, uint32_t group);
