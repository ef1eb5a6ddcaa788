/* The directories that one daemon owns: its store and its spool, with their locks and their clock.
 */
#pragma once

#include <limits.h>

#include "storage/directory_lock.h"
#include "storage/store_clock.h"

struct data_directories {
	/* --out-dir, or --spool-dir if there is no store. Holds the clock file. */
	struct directory_lock primary;
	struct directory_lock spool; /* its directory is -1 if there is no separate spool */
	char spool_path[PATH_MAX];
	struct store_clock clock;
};

/*
 * Creates and locks the directories, and starts the store clock. One of `store_path` and
 * `spool_path` may be nullptr. The default spool is created only if `has_exports`.
 */
[[nodiscard]] int data_directories_open(struct data_directories *directories,
					const char *store_path, const char *spool_path,
					bool has_exports, struct error *error);

/* Creates and locks the spool beside a store, unless it is open already. */
[[nodiscard]] int data_directories_open_spool(struct data_directories *directories,
					      struct error *error);

/*
 * Creates and locks again what was removed. Returns 1 if it did, 0 if there was no need, or a
 * negative errno.
 */
[[nodiscard]] int data_directories_restore(struct data_directories *directories,
					   struct error *error);

/* Saves the store clock. A failure only delays expiry after a reboot, so it is ignored. */
void data_directories_save_clock(struct data_directories *directories);
