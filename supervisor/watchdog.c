#include "supervisor/watchdog.h"

bool watchdog_check(struct watchdog *watchdog, bool has_work, uint64_t progress, int64_t now,
		    int64_t timeout)
{
	if (!has_work || progress != watchdog->progress)
		watchdog->stalled_check_count = 0;
	watchdog->progress = progress;
	watchdog->next_check = now + timeout / WATCHDOG_CHECKS_PER_TIMEOUT;
	/* The first check that finds work only starts the interval. */
	if (!has_work || watchdog->stalled_check_count++ < WATCHDOG_CHECKS_PER_TIMEOUT)
		return false;
	watchdog->stalled_check_count = 0;
	return true;
}
