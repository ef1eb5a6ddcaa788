#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Makes a directory and its parents, as `mkdir -p` does. */
[[nodiscard]] int make_directory_path(const char *path, mode_t mode);

/* Whether `path`, relative to `directory`, names the file that `fd` has open. */
bool is_open_at_path(int fd, int directory, const char *path);

/*
 * Replaces `content` with that of the regular file `path`, relative to `directory`. `flags` are
 * added to those of open(). Returns -EFBIG if the file is larger than `max_size`.
 */
[[nodiscard]] int read_file_at(int directory, const char *path, int flags, size_t max_size,
			       struct buffer *content);

/* Creates a private directory whose path is short enough for a socket. The caller frees `*path`. */
[[nodiscard]] int make_temporary_directory(char **path, struct error *error);
