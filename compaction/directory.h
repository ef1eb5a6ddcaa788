/* Compacts the files of one directory. */
#pragma once

#include "compaction/request.h"

/* The members of a segment were collected in one such period of UTC. */
constexpr int64_t SEGMENT_PERIOD = 3600 * SECOND;

/* Reports to the callbacks of `compaction`, and adds to its result. */
void compact_directory(struct compaction *compaction, const char *path);
