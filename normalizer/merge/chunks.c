#include "normalizer/merge/chunks.h"

#include <errno.h>
#include <stdlib.h>

static int compare_chunks(const void *left, const void *right)
{
	const struct chunk *a = left, *b = right;
	if (a->key.family != b->key.family)
		return a->key.family < b->key.family ? -1 : 1;
	if (a->range.end != b->range.end)
		return a->range.end < b->range.end ? -1 : 1;
	return (a->range.first > b->range.first) - (a->range.first < b->range.first);
}

/* Returns how many of the chunks before `index` end at or before its first sample. */
static uint32_t count_predecessors(const struct chunk *chunks, uint32_t index)
{
	uint32_t low = 0, high = index;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (chunks[middle].range.end <= chunks[index].range.first)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Weighted interval scheduling. `coverage[n]` is the best that the first n chunks achieve. */
static void select_cover(struct chunk *chunks, uint32_t count, uint32_t *coverage)
{
	coverage[0] = 0;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t with_chunk = coverage[count_predecessors(chunks, i)] +
				      (chunks[i].range.end - chunks[i].range.first);
		coverage[i + 1] = MAX(coverage[i], with_chunk);
	}
	while (count--) {
		chunks[count].is_selected = coverage[count + 1] > coverage[count];
		if (chunks[count].is_selected)
			count = count_predecessors(chunks, count);
	}
}

static int collect_whole_families(struct blob_set *families, const struct row_set *profile_ids)
{
	if (!blob_set_reset(families))
		return -ENOMEM;
	for (size_t row = 1; row < row_set_get_count(profile_ids); row++) {
		const uint8_t *id = ROW_SET_ROWS(profile_ids, uint8_t) + row * STACKPIPE_ID_SIZE;
		uint64_t family = profile_id_get_family(id);
		if (!chunk_id_parse(id, &(struct chunk_range){}))
			blob_intern(families, (text_t){ (const char *)&family, sizeof(family) });
	}
	return blob_set_has_failed(families) ? -ENOMEM : 0;
}

int chunks_select(chunk_vector *chunks, const struct row_set *profile_ids)
{
	uint32_t count = vector_get_count(chunks);
	if (!count)
		return 0;
	qsort(chunks->items, count, sizeof(*chunks->items), compare_chunks);

	struct blob_set whole_families = {};
	uint32_t *coverage = calloc(count + 1, sizeof(*coverage));
	int err = coverage ? collect_whole_families(&whole_families, profile_ids) : -ENOMEM;
	for (uint32_t start = 0, end = 0; !err && start < count; start = end) {
		uint64_t family = chunks->items[start].key.family;
		while (end < count && chunks->items[end].key.family == family)
			end++;
		if (!blob_find(&whole_families, (text_t){ (const char *)&family, sizeof(family) }))
			select_cover(chunks->items + start, end - start, coverage);
	}
	free(coverage);
	blob_set_free(&whole_families);
	return err;
}

void chunks_free(chunk_vector *chunks)
{
	VECTOR_FOR_EACH(chunk, chunks)
		vector_free(&chunk->values);
	vector_free(chunks);
}
