/*
 * Interning sets: equal values get the same id, counting from 0 in insertion order. Id 0 is the
 * zero or empty value, which a reset inserts. A hash match is always confirmed by comparison.
 *
 * If an allocation fails, interning returns 0 and the set records the failure. Since 0 is a valid
 * id, a caller can continue and check once at the end. Reset a set before its first use.
 */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "base/vector.h"

extern struct hash_key {
	uint64_t seed; /* random, so that no input can be made to collide */
	uint32_t mask; /* of the hash bits in use; tests narrow it to force collisions */
} hash_key;

ALWAYS_INLINE uint32_t hash_bytes(const void *data, size_t size)
{
	return (uint32_t)XXH3_64bits_withSeed(data, size, hash_key.seed) & hash_key.mask;
}

/* Open addressing with linear probing, at most half full. */
struct hash_index {
	struct hash_slot {
		uint32_t hash;
		uint32_t entry; /* the id plus one; 0 marks a free slot */
	} *slots;
	uint32_t mask, count;
	bool failed;
};

ALWAYS_INLINE struct hash_slot *hash_get_first_slot(const struct hash_index *index, uint32_t hash)
{
	return &index->slots[hash & index->mask];
}

ALWAYS_INLINE struct hash_slot *hash_get_next_slot(const struct hash_index *index,
						   struct hash_slot *slot)
{
	return &index->slots[(uint32_t)(slot + 1 - index->slots) & index->mask];
}

void hash_grow(struct hash_index *index);

/* Fills the free `slot` at which a search ended. The index must not have failed. */
ALWAYS_INLINE uint32_t hash_insert(struct hash_index *index, struct hash_slot *slot, uint32_t hash,
				   uint32_t id)
{
	*slot = (struct hash_slot){ hash, id + 1 };
	if (unlikely(++index->count > index->mask / 2))
		hash_grow(index);
	return id;
}

/* Rows of one size, with no padding. */
struct row_set {
	struct buffer rows;
	uint32_t count;
	struct hash_index index;
	u32_vector first_rows; /* for each anchor its first row, or 0 */
};

bool row_set_reset(struct row_set *set, size_t row_size);
void row_set_free(struct row_set *set);

static inline bool row_set_has_failed(const struct row_set *set)
{
	return set->rows.failed || set->index.failed || vector_has_failed(&set->first_rows);
}

static inline uint32_t row_set_get_count(const struct row_set *set)
{
	return set->count;
}

/* The rows as an array of `type`, valid until the next insertion. */
#define ROW_SET_ROWS(set, type) ((type *)(void *)(set)->rows.data)

/* Inlined so that hashing and comparing are specialized for a constant `size`. */
ALWAYS_INLINE uint32_t row_intern(struct row_set *set, const void *row, size_t size)
{
	uint32_t hash = hash_bytes(row, size);
	struct hash_slot *slot = hash_get_first_slot(&set->index, hash);
	for (; slot->entry; slot = hash_get_next_slot(&set->index, slot)) {
		uint32_t id = slot->entry - 1;
		if (slot->hash == hash && memcmp(set->rows.data + id * size, row, size) == 0)
			return id;
	}
	if (unlikely(set->index.failed || !buffer_append(&set->rows, row, size)))
		return 0;
	return hash_insert(&set->index, slot, hash, set->count++);
}

#define ROW_INTERN(set, row) row_intern(set, row, sizeof(*(row)))

bool row_set_grow_anchors(struct row_set *set, uint32_t anchor);

/*
 * For rows with a field, the `anchor`, that is a small id and seldom repeats. An anchor's first row
 * is found without hashing, which saves a cache miss. Use one field for all of a set's rows.
 */
ALWAYS_INLINE uint32_t row_intern_at(struct row_set *set, uint32_t anchor, const void *row,
				     size_t size)
{
	if (unlikely(anchor >= vector_get_count(&set->first_rows)) &&
	    !row_set_grow_anchors(set, anchor))
		return 0;
	uint32_t *first = &set->first_rows.items[anchor];
	if (!*first && anchor)
		return buffer_append(&set->rows, row, size) ? *first = set->count++ : 0;
	if (memcmp(set->rows.data + *first * size, row, size) == 0)
		return *first;
	return row_intern(set, row, size);
}

#define ROW_INTERN_AT(set, anchor, row) row_intern_at(set, (row)->anchor, row, sizeof(*(row)))

/* Lists that share their tails, such as stacks, are rows of `struct stackpipe_link`. */
static inline bool chain_set_reset(struct row_set *set)
{
	return row_set_reset(set, sizeof(struct stackpipe_link));
}

ALWAYS_INLINE uint32_t chain_intern(struct row_set *set, uint32_t parent, uint32_t item)
{
	struct stackpipe_link link = { parent, item };
	return ROW_INTERN_AT(set, parent, &link);
}

typedef VECTOR(struct stackpipe_span) span_vector;

/* Byte strings. Each is stored with a terminating NUL. */
struct blob_set {
	struct buffer bytes;
	span_vector spans;
	struct hash_index index;
	bool is_full; /* `bytes` reached MAX_TABLE_BYTES */
};

bool blob_set_reset(struct blob_set *set);
void blob_set_free(struct blob_set *set);
uint32_t blob_intern(struct blob_set *set, text_t blob);

/* Returns the id of `blob`, or 0 if it is not in the set. */
uint32_t blob_find(const struct blob_set *set, text_t blob);

static inline bool blob_set_has_failed(const struct blob_set *set)
{
	return set->index.failed;
}

static inline uint32_t blob_set_get_count(const struct blob_set *set)
{
	return set->index.count;
}

/* Valid until the next blob_intern(). */
static inline text_t blob_set_get(const struct blob_set *set, uint32_t id)
{
	struct stackpipe_span span = set->spans.items[id];
	return (text_t){ set->bytes.data + span.offset, span.size };
}
