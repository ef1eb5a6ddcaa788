/* The classification of one export request, which decides what happens to its profile. */
#pragma once

#include "base/error.h"

enum outcome {
	OUTCOME_ACCEPTED,
	OUTCOME_TOO_LARGE,	  /* in bytes; smaller chunks may be accepted */
	OUTCOME_TOO_MANY_SAMPLES, /* the same, in samples */
	OUTCOME_REJECTED,	  /* the destination names the content as the cause */
	OUTCOME_OUTSIDE_WINDOW,	  /* rejected for the profile's time */

	/* The cause is either the content or the destination. queue.h tells them apart. */
	OUTCOME_CLIENT_ERROR,
	OUTCOME_SERVER_ERROR,

	OUTCOME_MISCONFIGURED, /* credentials, route or TLS: an operator must correct it */
	OUTCOME_UNAVAILABLE,   /* the destination is overloaded or down */
	OUTCOME_UNREACHABLE,   /* no complete response arrived */
};

struct export_result {
	enum outcome outcome;
	/* For OUTCOME_SERVER_ERROR: the protocol allows a retry, so `convert` and `run` retry too.
	 */
	bool is_retryable;
	int64_t retry_after_nanos;	  /* as the destination requested, or 0 */
	char message[ERROR_MESSAGE_SIZE]; /* for OUTCOME_ACCEPTED, a warning or empty */
};

static inline bool result_is_size_error(const struct export_result *result)
{
	return result->outcome == OUTCOME_TOO_LARGE || result->outcome == OUTCOME_TOO_MANY_SAMPLES;
}

/* Sets the outcome and the message of `result`. */
PRINTF(3)
void result_set(struct export_result *result, enum outcome outcome, const char *format, ...);
