/*
 * A growable array whose element type the compiler checks. A zeroed vector is empty. As in a
 * buffer, a failed allocation is recorded until the next clear, so many pushes need one check.
 *
 *	VECTOR(struct row) rows = {};
 *	vector_push(&rows, (struct row){ .id = 1 });
 *	VECTOR_FOR_EACH(row, &rows)
 *		total += row->id;
 *	vector_free(&rows);
 *
 * Each VECTOR() is a distinct type, so one that is passed to a function needs a typedef.
 */
#pragma once

#include "base/buffer.h"

#define VECTOR(type)                                                                               \
	union {                                                                                    \
		struct buffer bytes;                                                               \
		typeof(type) *items; /* aliases `bytes.data` */                                    \
	}

static_assert(offsetof(struct buffer, data) == 0);

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(int64_t) i64_vector;
typedef VECTOR(double) double_vector;
typedef VECTOR(const char *) string_vector;

#define VECTOR_ITEM_TYPE(vector) typeof(*(vector)->items)
#define VECTOR_ITEM_SIZE(vector) sizeof(VECTOR_ITEM_TYPE(vector))

#define vector_get_count(vector) ((uint32_t)((vector)->bytes.size / VECTOR_ITEM_SIZE(vector)))
#define vector_is_empty(vector) (!(vector)->bytes.size)
#define vector_has_failed(vector) ((vector)->bytes.failed)

/* One past the last element. */
#define vector_get_end(vector)                                                                     \
	((VECTOR_ITEM_TYPE(vector) *)(void *)((vector)->bytes.data + (vector)->bytes.size))

/* Appends one element. Returns false if memory ran out. */
#define vector_push(vector, ...)                                                                   \
	({                                                                                         \
		VECTOR_ITEM_TYPE(vector) pushed_item = __VA_ARGS__;                                \
		buffer_append(&(vector)->bytes, (const void *)&pushed_item,                        \
			      VECTOR_ITEM_SIZE(vector));                                           \
	})

/* Removes and returns the last element of a vector that is not empty. */
#define vector_pop(vector)                                                                         \
	((vector)->bytes.size -= VECTOR_ITEM_SIZE(vector), *vector_get_end(vector))

/* Returns `count` new, uninitialized elements at the end, or nullptr. */
#define vector_extend(vector, count)                                                               \
	((VECTOR_ITEM_TYPE(vector) *)buffer_extend(&(vector)->bytes,                               \
						   (size_t)(count) * VECTOR_ITEM_SIZE(vector)))

/* Reserves capacity for `count` more elements. Returns a pointer to the first, or nullptr. */
#define vector_reserve(vector, count)                                                              \
	((VECTOR_ITEM_TYPE(vector) *)buffer_reserve(&(vector)->bytes,                              \
						    (size_t)(count) * VECTOR_ITEM_SIZE(vector)))

/* Replaces the content with `count` zeroed elements and returns them, or nullptr. */
#define vector_reset_zeroed(vector, count)                                                         \
	((VECTOR_ITEM_TYPE(vector) *)buffer_reset_zeroed(&(vector)->bytes, count,                  \
							 VECTOR_ITEM_SIZE(vector)))

/* Keeps the first `count` elements, which must exist. */
#define vector_truncate(vector, count)                                                             \
	((void)((vector)->bytes.size = (size_t)(count) * VECTOR_ITEM_SIZE(vector)))

#define vector_clear(vector) buffer_clear(&(vector)->bytes)
#define vector_free(vector) buffer_free(&(vector)->bytes)

#define VECTOR_FOR_EACH(item, vector)                                                              \
	for (VECTOR_ITEM_TYPE(vector) *item = (vector)->items;                                     \
	     item && item < vector_get_end(vector); item++)
