/* The keys and first values of the labels that were seen, for the message when nothing matches. */
#pragma once

#include "base/intern.h"
#include "profile/tables.h"

static constexpr uint32_t MAX_LISTED_VALUES = 5; /* of one key */

struct listed_values {
	uint32_t count, ids[MAX_LISTED_VALUES]; /* in `values` */
	bool has_more;
};

/* A zeroed inventory is empty. It only serves a message, so it omits what it cannot allocate. */
struct label_inventory {
	struct blob_set keys, values;
	VECTOR(struct listed_values) lists; /* by key */
};

/* Makes `key` precede the keys that are added later. */
void label_inventory_reserve_key(struct label_inventory *inventory, text_t key);

/* Adds the labels and the resource attributes of `profile`. */
void label_inventory_add(struct label_inventory *inventory,
			 const struct stackpipe_profile *profile);
void label_inventory_describe(struct buffer *out, const struct label_inventory *inventory);
void label_inventory_free(struct label_inventory *inventory);
