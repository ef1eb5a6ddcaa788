/*
 * Detects a worker that is stopped or blocked: one that has work, but neither uses CPU time nor
 * sends a message. A slow worker that is still computing is never reported.
 *
 * It counts consecutive checks instead of elapsed time, so a supervisor that was suspended together
 * with its workers does not report them when it resumes.
 */
#pragma once

#include "base/util.h"

constexpr uint32_t WATCHDOG_CHECKS_PER_TIMEOUT = 4;

/* A zeroed watchdog is due. */
struct watchdog {
	int64_t next_check;
	uint64_t progress;
	uint32_t stalled_check_count;
};

static inline bool watchdog_is_due(const struct watchdog *watchdog, int64_t now)
{
	return now >= watchdog->next_check;
}

/*
 * Call when the watchdog is due, with the result of worker_get_progress(). Returns true if the
 * worker has had work and made no progress for `timeout`.
 */
bool watchdog_check(struct watchdog *watchdog, bool has_work, uint64_t progress, int64_t now,
		    int64_t timeout);
