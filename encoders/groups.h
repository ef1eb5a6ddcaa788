/* Sums the samples that a format cannot distinguish. Groups are in order of first occurrence. */
#pragma once

#include "base/arena.h"
#include "base/intern.h"
#include "profile/tables.h"

struct group {
	uint32_t stack;
	uint32_t labels; /* an identity, from identify_labels() */
	uint32_t timed;	 /* whether its samples have timestamps, if `split_timed` */
};

struct groups {
	uint32_t count;
	struct group *items;
	int64_t *sums;		 /* a value for each sample type, for each group */
	uint32_t *sample_groups; /* the group of each sample */
};

/*
 * Gives the label list of each sample an identity: its id in `identities`, which holds arrays of
 * uint32_t. `describe` writes a list's array, of at most STACKPIPE_MAX_LABELS + 1 `indices`, and
 * returns its length. Returns the identity of each list, or nullptr when out of memory.
 */
typedef uint32_t describe_labels_fn(void *user, uint32_t list, uint32_t *indices);
uint32_t *identify_labels(struct blob_set *identities, struct arena *arena,
			  const struct stackpipe_profile *profile, describe_labels_fn *describe,
			  void *user);

static inline uint32_t identity_get_index(text_t identity, size_t index)
{
	uint32_t id;
	memcpy(&id, identity.data + index * sizeof(id), sizeof(id));
	return id;
}

struct grouping {
	const uint32_t *stack_ids; /* an equal stack for each stack; nullptr means itself */
	const uint32_t *label_ids; /* the identity of each label list; nullptr ignores labels */
	bool split_timed;
};

bool group_samples(struct groups *groups, struct arena *arena,
		   const struct stackpipe_profile *profile, struct grouping grouping);
