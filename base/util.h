/* Small helpers that every layer uses. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN and MAX */
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

static inline int64_t timespec_to_nanos(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t clock_get_nanos(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return timespec_to_nanos(now);
}

/* For poll(): the milliseconds left until a monotonic `deadline`, or -1 if it is 0. */
static inline int deadline_to_timeout_ms(int64_t deadline)
{
	if (!deadline)
		return -1;
	const int64_t remaining = deadline - clock_get_nanos(CLOCK_MONOTONIC);
	return (int)MIN(MAX(remaining + MILLISECOND - 1, 0) / MILLISECOND, INT32_MAX);
}

/* The earlier of two deadlines, of which 0 means none. */
static inline int64_t deadline_min(int64_t a, int64_t b)
{
	return a && b ? MIN(a, b) : a | b;
}

static inline const char *get_plural_suffix(uint64_t count)
{
	return count == 1 ? "" : "s";
}

bool is_all_zero(const void *data, size_t size);

/*
 * Copies a public struct that starts with its 64-bit size. Fields that `source` lacks become zero,
 * as do all if it is nullptr. Returns -EINVAL if it sets fields that `destination` lacks.
 */
int copy_sized_struct(void *destination, size_t size, const void *source);

/* Closes `*fd` unless it is negative, and sets it to -1. Keeps errno. */
void close_fd(int *fd);

/* Returns 0 or a negative errno. */
int write_all(int fd, const void *data, size_t size);

/* Never fails or blocks. The bytes suit ids and hash seeds, but not cryptographic keys. */
void get_random_bytes(void *data, size_t size);
