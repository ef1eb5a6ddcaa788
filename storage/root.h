/*
 * A root is a directory that stays open while the daemon runs: the store, or one spool. A clean-up
 * job may remove it, so its path is recorded with its descriptor. Forked workers inherit both.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Creates `path` and its parents with `mode`. Returns its descriptor or a negative errno. */
[[nodiscard]] int root_open(const char *path, mode_t mode, struct error *error);

/*
 * If the root's path no longer names the directory that `root` has open, creates the directory
 * again and reopens it under the same descriptor number, in the calling process only. Costs two
 * stat() calls otherwise. Returns 0 or a negative errno.
 */
[[nodiscard]] int root_restore(int root);

/* The path of `root`, or nullptr if it is not from root_open(). */
const char *root_get_path(int root);

/* Accepts -1, and sets `*root` to -1. */
void root_close(int *root);
