/* Exponential back-off with jitter. The caller supplies the monotonic time and the randomness. */
#pragma once

#include "base/util.h"

static constexpr int64_t BACKOFF_MIN_DELAY = 250 * MILLISECOND;
static constexpr int64_t BACKOFF_MAX_DELAY = 30 * SECOND;
static constexpr int64_t BACKOFF_MAX_RETRY_AFTER = 300 * SECOND;

/* A zeroed back-off allows a request at once. */
struct backoff {
	int64_t delay; /* before jitter; 0 after a success */
	int64_t retry_at;
};

/* Doubles the delay, and waits for half to all of it as `jitter` goes from 0 to 1. */
void backoff_increase(struct backoff *backoff, int64_t now, double jitter);

/* Waits for at least the delay that a server requested, up to BACKOFF_MAX_RETRY_AFTER. */
void backoff_apply_retry_after(struct backoff *backoff, int64_t now, int64_t retry_after);
