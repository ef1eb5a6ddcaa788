#include "base/intern.h"

#include <stdlib.h>

#include "base/limits.h"

static constexpr uint32_t MIN_SLOTS = 64;
static constexpr uint32_t MAX_SLOTS = UINT32_C(1) << 30;
static constexpr uint32_t MAX_ROW_SIZE = 256;
static constexpr uint32_t ANCHOR_GROWTH_COUNT = 512;

struct hash_key hash_key = { .mask = UINT32_MAX };

__attribute__((constructor)) static void initialize_hash_seed(void)
{
	get_random_bytes(&hash_key.seed, sizeof(hash_key.seed));
}

/*
 * Reuses the slots if the previous load factor was at least 1/16, since the next is likely similar.
 */
static bool hash_reset(struct hash_index *index)
{
	size_t slots = (size_t)index->mask + 1;
	if (index->slots && slots <= MAX((size_t)index->count * 16, MIN_SLOTS)) {
		memset(index->slots, 0, slots * sizeof(*index->slots));
	} else {
		free(index->slots);
		index->slots = calloc(MIN_SLOTS, sizeof(*index->slots));
		index->mask = MIN_SLOTS - 1;
	}
	index->count = 0;
	index->failed = !index->slots;
	return index->slots;
}

void hash_grow(struct hash_index *index)
{
	/* Small tables grow faster, since rehashing is most of the cost of filling a new one. */
	uint32_t count = (index->mask + 1) * (index->mask < 16 * KIB ? 4 : 2);
	struct hash_index grown = { .mask = count - 1, .count = index->count };
	grown.slots = count <= MAX_SLOTS ? calloc(count, sizeof(*grown.slots)) : nullptr;
	if (!grown.slots) {
		index->failed = true;
		return;
	}
	for (const struct hash_slot *old = index->slots; old <= index->slots + index->mask; old++) {
		if (!old->entry)
			continue;
		struct hash_slot *slot = hash_get_first_slot(&grown, old->hash);
		while (slot->entry)
			slot = hash_get_next_slot(&grown, slot);
		*slot = *old;
	}
	free(index->slots);
	*index = grown;
}

bool row_set_reset(struct row_set *set, size_t row_size)
{
	static const char zero_row[MAX_ROW_SIZE];

	buffer_clear(&set->rows);
	vector_clear(&set->first_rows);
	set->count = 0;
	if (hash_reset(&set->index))
		row_intern(set, zero_row, row_size);
	return !row_set_has_failed(set);
}

bool row_set_grow_anchors(struct row_set *set, uint32_t anchor)
{
	size_t count = (size_t)anchor + ANCHOR_GROWTH_COUNT - vector_get_count(&set->first_rows);
	uint32_t *entries = vector_extend(&set->first_rows, count);
	return entries && memset(entries, 0, count * sizeof(*entries));
}

void row_set_free(struct row_set *set)
{
	buffer_free(&set->rows);
	vector_free(&set->first_rows);
	free(set->index.slots);
	*set = (struct row_set){};
}

bool blob_set_reset(struct blob_set *set)
{
	buffer_clear(&set->bytes);
	vector_clear(&set->spans);
	set->is_full = false;
	if (hash_reset(&set->index))
		blob_intern(set, TEXT(""));
	return !blob_set_has_failed(set);
}

void blob_set_free(struct blob_set *set)
{
	buffer_free(&set->bytes);
	vector_free(&set->spans);
	free(set->index.slots);
	set->index = (struct hash_index){};
}

ALWAYS_INLINE struct hash_slot *find_blob_slot(const struct blob_set *set, text_t blob,
					       uint32_t hash)
{
	struct hash_slot *slot = hash_get_first_slot(&set->index, hash);
	while (slot->entry &&
	       (slot->hash != hash || !text_equal(blob_set_get(set, slot->entry - 1), blob)))
		slot = hash_get_next_slot(&set->index, slot);
	return slot;
}

uint32_t blob_find(const struct blob_set *set, text_t blob)
{
	uint32_t entry = find_blob_slot(set, blob, hash_bytes(blob.data, blob.size))->entry;
	return entry - (entry > 0);
}

uint32_t blob_intern(struct blob_set *set, text_t blob)
{
	uint32_t hash = hash_bytes(blob.data, blob.size);
	struct hash_slot *slot = find_blob_slot(set, blob, hash);
	if (slot->entry)
		return slot->entry - 1;

	struct stackpipe_span span = { (uint32_t)set->bytes.size, (uint32_t)blob.size };
	char *copy = nullptr;
	set->is_full |= set->bytes.size + blob.size >= MAX_TABLE_BYTES;
	if (!set->index.failed && !set->is_full)
		copy = buffer_extend(&set->bytes, blob.size + 1);
	if (!copy || !vector_push(&set->spans, span)) {
		set->index.failed = true;
		return 0;
	}
	if (blob.size)
		memcpy(copy, blob.data, blob.size);
	copy[blob.size] = '\0';
	return hash_insert(&set->index, slot, hash, set->index.count);
}
