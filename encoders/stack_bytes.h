/*
 * Writes stacks as packed varints, leaf first. A stack's bytes end with its parent's, so each frame
 * is encoded once and the rest is copied from earlier output.
 */
#pragma once

#include "base/arena.h"
#include "encoders/wire.h"

struct stack_bytes {
	const struct stackpipe_link *stacks;
	const uint32_t *frame_ids; /* what to write for each frame; nullptr writes its own id */
	struct stack_extent {
		uint32_t size;
		uint32_t offset; /* in the output, or 0 before it was first written */
	} *extents;
};

/* These take `bytes` by value, or each store would have its pointers loaded again. */
ALWAYS_INLINE uint32_t get_stack_item(struct stack_bytes bytes, uint32_t stack)
{
	uint32_t frame = bytes.stacks[stack].item;
	return bytes.frame_ids ? bytes.frame_ids[frame] : frame;
}

/* Its `extents` are nullptr when out of memory. */
ALWAYS_INLINE struct stack_bytes measure_stacks(struct arena *arena,
						const struct stackpipe_profile *profile,
						const uint32_t *frame_ids)
{
	uint32_t count = profile->stack_count;
	struct stack_bytes bytes = { profile->stacks, frame_ids,
				     ARENA_NEW(arena, struct stack_extent, count) };
	for (uint32_t id = 1, size = 0; bytes.extents && id < count; id++) {
		/* Most stacks follow their parent, and need not wait for a load. */
		if (unlikely(bytes.stacks[id].parent != id - 1))
			size = bytes.extents[bytes.stacks[id].parent].size;
		uint32_t item = get_stack_item(bytes, id);
		bytes.extents[id].size = size +=
			likely(item < 1 << 14) ? 1 + (item >= 0x80) : varint_get_size(item);
	}
	return bytes;
}

/* `cursor` is past `output`, and what was written before must not have moved. */
ALWAYS_INLINE char *put_stack(char *cursor, struct stack_bytes bytes, uint32_t stack,
			      const char *output)
{
	struct stack_extent *extents = bytes.extents;
	for (; stack && !extents[stack].offset; stack = bytes.stacks[stack].parent) {
		extents[stack].offset = (uint32_t)(cursor - output);
		cursor = put_varint(cursor, get_stack_item(bytes, stack));
	}
	return mempcpy(cursor, output + extents[stack].offset, extents[stack].size);
}
