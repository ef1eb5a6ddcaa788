#include "shm/ring.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOAD_FIELD(field, order) atomic_load_explicit(&ring->header->field, memory_order_##order)
#define STORE_FIELD(field, value, order)                                                           \
	atomic_store_explicit(&ring->header->field, value, memory_order_##order)

int ring_create(uint64_t capacity)
{
	int fd = memfd_create("stackpipe-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return -errno;
	if (ftruncate(fd, (off_t)(RING_HEADER_SIZE + capacity)) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)) {
		close_fd(&fd);
		return -errno;
	}
	return fd;
}

int ring_map(struct ring *ring, int fd, enum ring_side side)
{
	struct stat status;
	if (fstat(fd, &status))
		return -errno;
	uint64_t capacity = (uint64_t)status.st_size - RING_HEADER_SIZE;
	int seals = fcntl(fd, F_GET_SEALS);
	if (capacity < RING_MIN_CAPACITY || capacity > RING_MAX_CAPACITY || !powerof2(capacity) ||
	    seals < 0 || !(seals & F_SEAL_SHRINK))
		return -EPROTO;

	/* The first mapping runs past the file's end, and the second replaces that part. */
	size_t size = RING_HEADER_SIZE + 2 * capacity;
	char *base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		return -errno;
	char *data = base + RING_HEADER_SIZE;
	if (mmap(data + capacity, capacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		 RING_HEADER_SIZE) == MAP_FAILED) {
		int err = -errno;
		munmap(base, size);
		return err;
	}
	madvise(base, size, MADV_DONTFORK);
	madvise(base, size, MADV_DONTDUMP);

	*ring = (struct ring){ .header = (void *)base, .data = data, .capacity = capacity };
	if (side == RING_WRITER) {
		ring->position = LOAD_FIELD(committed, acquire);
		ring->origin = MIN(LOAD_FIELD(origin, relaxed), ring->position);
	} else {
		ring->position = ring->origin = LOAD_FIELD(released, acquire);
	}
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->header)
		munmap(ring->header, RING_HEADER_SIZE + 2 * ring->capacity);
	*ring = (struct ring){};
}

/* The bytes from `position` to the next start of one half, or 0 if it is there. */
static uint64_t get_distance_to_half(const struct ring *ring, uint64_t position, unsigned half)
{
	return (half * ring->capacity / 2 - position) & (ring->capacity - 1);
}

uint64_t ring_get_read_position(const struct ring *ring)
{
	/*
	 * Pairs with the store in ring_release(): the reader is done with the bytes before
	 * `released`. It is sequentially consistent for the sake of ring_request_notification().
	 */
	uint64_t released = LOAD_FIELD(released, seq_cst);
	return MIN(MAX(released, ring->origin), ring->position);
}

void ring_begin(struct ring *ring)
{
	/* Pairs with the exchanges in trim_half(): no trim starts until ring_end(). */
	uint32_t state = atomic_fetch_or(&ring->header->state, RING_WRITING);
	if (ring_get_read_position(ring) != ring->position)
		return;

	ring->position += get_distance_to_half(ring, ring->position, state & RING_TRIM(0) ? 1 : 0);
	ring->origin = ring->position;
	/* Published by the release in ring_end(). */
	STORE_FIELD(origin, ring->origin, relaxed);
}

uint64_t ring_get_free_size(const struct ring *ring)
{
	uint64_t free_size =
		ring->capacity - MIN(ring->position - ring_get_read_position(ring), ring->capacity);
	uint32_t state = LOAD_FIELD(state, acquire);
	for (unsigned half = 0; half < 2; half++) {
		if (state & RING_TRIM(half))
			free_size =
				MIN(free_size, get_distance_to_half(ring, ring->position, half));
	}
	return free_size;
}

void ring_end(struct ring *ring, uint64_t size)
{
	ring->position += size;
	/*
	 * Release pairs with the acquire in ring_get_available_size(): whoever sees this position
	 * also sees the bytes before it, and the origin.
	 */
	if (size)
		STORE_FIELD(committed, ring->position, release);
	atomic_fetch_and(&ring->header->state, ~RING_WRITING);
}

void ring_request_notification(struct ring *ring)
{
	/* Either ring_release() sees this bit, or the writer's next check sees that release. */
	atomic_fetch_or(&ring->header->state, RING_WAITING);
}

int64_t ring_get_available_size(struct ring *ring)
{
	uint64_t committed = LOAD_FIELD(committed, acquire);
	if (committed == ring->position)
		return 0;

	/* The origin moves only while all is released, so it cannot move under the reader. */
	uint64_t origin = LOAD_FIELD(origin, relaxed);
	if (origin > ring->position && ring->origin >= ring->position)
		ring->position = ring->origin = origin;
	if (committed < ring->position || committed - ring->origin > ring->capacity)
		return -EPROTO;
	return (int64_t)(committed - ring->position);
}

bool ring_release(struct ring *ring, uint64_t position)
{
	ring->origin = position;
	STORE_FIELD(released, position, seq_cst);
	return LOAD_FIELD(state, seq_cst) & RING_WAITING &&
	       atomic_fetch_and(&ring->header->state, ~RING_WAITING) & RING_WAITING;
}

void ring_reject(struct ring *ring, const char *reason)
{
	snprintf(ring->header->reason, sizeof(ring->header->reason), "%s", reason);
	atomic_fetch_add(&ring->header->rejected, 1);
}

static void punch_hole(int fd, uint64_t offset, uint64_t size)
{
	if (size)
		fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
			  (off_t)(RING_HEADER_SIZE + offset), (off_t)size);
}

void ring_discard(struct ring *ring, int fd, uint64_t position, uint64_t size)
{
	uint64_t offset = position & (ring->capacity - 1);
	uint64_t size_before_wrap = MIN(size, ring->capacity - offset);
	punch_hole(fd, offset, size_before_wrap);
	punch_hole(fd, 0, size - size_before_wrap);
}

static bool trim_half(struct ring *ring, int fd, unsigned half)
{
	uint32_t state = LOAD_FIELD(state, relaxed) & RING_WAITING;
	if (!atomic_compare_exchange_strong(&ring->header->state, &state, state | RING_TRIM(half)))
		return false;

	/* A writer that began before the exchange has ended, and a later one sees the bit. */
	bool is_empty = LOAD_FIELD(committed, acquire) == ring->origin;
	if (is_empty)
		punch_hole(fd, half * ring->capacity / 2, ring->capacity / 2);
	atomic_fetch_and(&ring->header->state, ~RING_TRIM(half));
	return is_empty;
}

bool ring_trim(struct ring *ring, int fd)
{
	return trim_half(ring, fd, 0) && trim_half(ring, fd, 1);
}
