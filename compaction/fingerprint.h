/* A 128-bit hash of everything that a profile states, for comparing two encodings of it. */
#pragma once

#include <stackpipe/profile.h>

#include "base/error.h"

typedef __uint128_t fingerprint_t;

/*
 * The result does not depend on ids, on the order of samples or of label keys, on table entries
 * that no sample uses, or on how the values of one stack, label set and timestamp are split between
 * samples. It is comparable only within one process. Returns 0 or -ENOMEM.
 */
[[nodiscard]] int profile_compute_fingerprint(const struct stackpipe_profile *profile,
					      fingerprint_t *fingerprint, struct error *error);
