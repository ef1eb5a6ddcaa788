#include "base/arena.h"

#include <stdckdint.h>
#include <stdlib.h>

static constexpr size_t BLOCK_SIZE = 16 * KIB;

struct arena_block {
	struct arena_block *next;
	alignas(8) char data[];
};

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;
	if (ckd_mul(&bytes, count, size) || bytes > PTRDIFF_MAX) {
		arena->failed = true;
		return nullptr;
	}
	bytes = (bytes + 8) & ~(size_t)7;
	if (bytes > arena->remaining_size) {
		size_t capacity = bytes > BLOCK_SIZE / 4 ? bytes : BLOCK_SIZE;
		struct arena_block *block = calloc(1, sizeof(*block) + capacity);
		if (!block) {
			arena->failed = true;
			return nullptr;
		}
		block->next = arena->blocks;
		arena->blocks = block;
		if (capacity == bytes)
			return block->data;
		arena->cursor = block->data;
		arena->remaining_size = capacity;
	}
	void *items = arena->cursor;
	arena->cursor += bytes;
	arena->remaining_size -= bytes;
	return items;
}

char *arena_copy_string(struct arena *arena, text_t text)
{
	char *copy = arena_alloc(arena, text.size + 1, 1);
	return copy && text.size ? memcpy(copy, text.data, text.size) : copy;
}

void arena_free(struct arena *arena)
{
	for (struct arena_block *block = arena->blocks, *next; block; block = next) {
		next = block->next;
		free(block);
	}
	*arena = (struct arena){};
}
