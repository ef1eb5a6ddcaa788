/* Compacts every directory of profiles in a store, or in a part of one. */
#pragma once

#include "compaction/request.h"

constexpr int64_t COMPACTION_DEFAULT_AGE = 3600 * SECOND;

/*
 * Returns `collected_before` for files older than `age` at the wall time `now`. With an `age` of an
 * hour or more it is the start of an hour, so that each hour is compacted once.
 */
int64_t compaction_get_cutoff_time(int64_t now, int64_t age);

/* Adds to `compaction->result`. It may be killed at any time, and no profile is lost. */
void compaction_run(struct compaction *compaction);
