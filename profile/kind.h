/* The kind of a profile, by what its sample types measure. */
#pragma once

#include "profile/tables.h"

/*
 * Returns the profile's `enum stackpipe_kind`. Plain stacks are STACKPIPE_HEAP if they measure
 * allocations, and STACKPIPE_TIME if they measure CPU or wall time.
 */
uint32_t profile_infer_kind(const struct stackpipe_profile *profile);
