#include "exporter/backoff.h"

void backoff_increase(struct backoff *backoff, int64_t now, double jitter)
{
	backoff->delay = MIN(MAX(2 * backoff->delay, BACKOFF_MIN_DELAY), BACKOFF_MAX_DELAY);
	int64_t jittered_delay = (int64_t)((double)backoff->delay * (1 + jitter) / 2);
	backoff->retry_at = MAX(backoff->retry_at, now + jittered_delay);
}

void backoff_apply_retry_after(struct backoff *backoff, int64_t now, int64_t retry_after)
{
	backoff->retry_at = MAX(backoff->retry_at, now + MIN(retry_after, BACKOFF_MAX_RETRY_AFTER));
}
