/* Allocations that are freed together. A zeroed arena is empty. */
#pragma once

#include "base/text.h"

struct arena {
	struct arena_block *blocks;
	char *cursor;
	size_t remaining_size;
	bool failed; /* some allocation returned nullptr */
};

/* Returns `count` zeroed items, or nullptr. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);

#define ARENA_NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* Returns a NUL-terminated copy, or nullptr. */
char *arena_copy_string(struct arena *arena, text_t text);

void arena_free(struct arena *arena);
