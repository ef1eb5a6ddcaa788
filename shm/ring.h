/*
 * A byte ring with one writer and one reader, in a sealed memfd. This header is its specification.
 *
 *   offset  stored by  field
 *   0       writer     committed  bytes before this position are published
 *   8       writer     origin     where the writer last restarted an empty ring
 *   16      writer     dropped    profiles that it dropped, by enum ring_drop
 *   128     reader     released   bytes before this position may be overwritten
 *   136     reader     rejected   profiles that were released without being stored
 *   144     reader     rejection_code  the errno of the last rejection
 *   256     both       state      the RING_ bits below
 *   384     reader     reason     for the last rejection
 *   65536   writer     the data: a power of two of bytes, mapped twice in a row so no record wraps
 *
 * Positions only grow, and position p is at offset p mod capacity. The bytes in use lie between
 * max(released, origin) and committed. A writer that dies has published nothing past `committed`.
 *
 * A writer that finds the ring empty restarts it at offset 0, so a steady writer reuses the same
 * few pages. When the ring is idle, the reader frees its pages, half of the ring at a time. A
 * writer that starts during a trim uses the other half and never waits.
 *
 * A faulty writer can publish invalid data, or change data while it is read. The reader therefore
 * keeps its own position, validates `committed` and `origin` against it, and copies data before
 * validating it. The seals prevent a change of size, and so a SIGBUS. A faulty reader can only make
 * the ring appear full.
 */
#pragma once

#include <stdatomic.h>

#include "base/error.h"

#define RING_HEADER_SIZE (64 * KIB) /* a whole page on every architecture */
#define RING_MIN_CAPACITY (128 * KIB)
#define RING_MAX_CAPACITY (4 * GIB)

#define RING_WRITING 1u		       /* the writer is between ring_begin() and ring_end() */
#define RING_WAITING 2u		       /* the writer sleeps until the next release */
#define RING_TRIM(half) (4u << (half)) /* the reader is freeing that half's pages */

enum ring_drop {
	RING_DROP_FULL,
	RING_DROP_TOO_LARGE,
	RING_DROP_COUNT,
};

/* 128 bytes apart, since CPUs fetch cache lines in pairs. */
struct ring_header {
	_Atomic uint64_t committed;
	_Atomic uint64_t origin;
	_Atomic uint64_t dropped[RING_DROP_COUNT];
	alignas(128) _Atomic uint64_t released;
	_Atomic uint64_t rejected;
	_Atomic int32_t rejection_code;
	alignas(128) _Atomic uint32_t state;
	alignas(128) char reason[ERROR_MESSAGE_SIZE];
};

static_assert(offsetof(struct ring_header, origin) == 8, "ring layout");
static_assert(offsetof(struct ring_header, dropped) == 16, "ring layout");
static_assert(offsetof(struct ring_header, released) == 128, "ring layout");
static_assert(offsetof(struct ring_header, rejected) == 136, "ring layout");
static_assert(offsetof(struct ring_header, rejection_code) == 144, "ring layout");
static_assert(offsetof(struct ring_header, state) == 256, "ring layout");
static_assert(offsetof(struct ring_header, reason) == 384, "ring layout");

/* One side's private view. A zeroed one is not mapped. */
struct ring {
	struct ring_header *header;
	char *data;
	uint64_t capacity;
	uint64_t position; /* of the next byte to write, or to read */
	uint64_t origin;   /* the writer's copy, or the reader's last released position */
};

/* Returns the memfd of a new, sparse ring, or a negative errno. */
int ring_create(uint64_t capacity);

enum ring_side {
	RING_WRITER, /* resumes at the committed position */
	RING_READER, /* resumes at the released position */
};

/* A forked child does not inherit the mapping. */
int ring_map(struct ring *ring, int fd, enum ring_side side);
void ring_unmap(struct ring *ring);

static inline char *ring_get_pointer(const struct ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->capacity - 1));
}

/* The writer */

/* Call before writing at `position`, which this may move. */
void ring_begin(struct ring *ring);

/* The number of bytes that may be written at `position`, between begin and end. */
uint64_t ring_get_free_size(const struct ring *ring);

/* Publishes the `size` bytes at `position`. A size of 0 abandons what was written. */
void ring_end(struct ring *ring, uint64_t size);

/* The position of the oldest byte that is not released. */
uint64_t ring_get_read_position(const struct ring *ring);

/* Requests a notification at the next release. Check the condition again before sleeping. */
void ring_request_notification(struct ring *ring);

/* The reader */

/* The number of published bytes at `position`, which this may move, or -EPROTO. */
int64_t ring_get_available_size(struct ring *ring);

/* Frees the bytes before `position`. Returns whether the writer requested a notification. */
bool ring_release(struct ring *ring, uint64_t position);

/* Counts a rejection. Call it before the release that covers that profile. */
void ring_reject(struct ring *ring, const char *reason);

/* Frees the whole pages of a range that was read but not yet released. */
void ring_discard(struct ring *ring, int fd, uint64_t position, uint64_t size);

/* Frees all pages of an empty ring. Returns false if it is in use. */
bool ring_trim(struct ring *ring, int fd);
