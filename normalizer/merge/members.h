/*
 * A bundle is several profiles that were read from one file and share its tables. Each member is a
 * run of samples with the labels LABEL_MEMBER_ID and LABEL_MEMBER_TIME. Any other profile is its
 * own only member.
 */
#pragma once

#include "profile/tables.h"

struct member {
	uint32_t start, end;	       /* of its samples */
	uint32_t labels;	       /* a label list with the attributes that are its own */
	uint8_t id[STACKPIPE_ID_SIZE]; /* zeros if it has none */
	int64_t time_nanos, duration_nanos, period;
};

bool profile_is_bundle(const struct stackpipe_profile *profile);
bool label_is_member_label(const struct stackpipe_profile *profile,
			   const struct stackpipe_label *label);

struct member member_from_profile(const struct stackpipe_profile *profile);

/* Returns the member of a bundle whose first sample is `start`. */
struct member member_from_bundle(const struct stackpipe_profile *profile, uint32_t start);

/* Replaces `key` with bytes that identify the member's process, or empties it if none is named. */
void member_format_process_key(const struct stackpipe_profile *profile, const struct member *member,
			       struct buffer *key);
