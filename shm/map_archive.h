/*
 * The source maps that exist only inside a producer: a sparse memfd of a sealed size, to which the
 * producer appends. It goes to the daemon with each handshake, and profiles refer to ranges of it.
 *
 * The producer can still change the bytes, so a reader copies them before it looks at them.
 */
#pragma once

#include "base/limits.h"

#define MAP_ARCHIVE_SIZE MAX_MAP_BYTES

/* Returns the descriptor, or a negative errno. */
[[nodiscard]] int map_archive_create(void);

/* Whether `fd` is a sealed memfd, which no read can block on. */
bool map_archive_is_valid(int fd);
