#include "base/heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"

static constexpr size_t HUGE_PAGE_SIZE = 2 * MIB;
static constexpr size_t MAX_MMAP_THRESHOLD = 32 * MIB;

void prefer_huge_heap(size_t size)
{
	mallopt(M_MMAP_THRESHOLD, MAX_MMAP_THRESHOLD);
	mallopt(M_TRIM_THRESHOLD, (int)MIN(2 * size, GIB));
	mallopt(M_TOP_PAD, (int)size);
	char *start = sbrk(0);
	void *volatile allocation = malloc(MIB); /* volatile, or the pair is optimized away */
	free(allocation);
	madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
	mallopt(M_TOP_PAD, 128 * KIB);
}

void populate_huge_heap(size_t size, size_t populated_size)
{
	char *start = sbrk(0);
	size_t unaligned_size = -(uintptr_t)start % HUGE_PAGE_SIZE;
	prefer_huge_heap(size + unaligned_size);
	/* Never freed, so that later allocations start at the first huge page. */
	[[maybe_unused]] static void *volatile padding;
	padding = malloc(unaligned_size + 1);
	madvise(start + unaligned_size, populated_size, MADV_POPULATE_WRITE);
}

void prefer_huge_pages(void *start, size_t size)
{
	size_t unaligned_size = -(uintptr_t)start % HUGE_PAGE_SIZE;
	if (size >= unaligned_size + HUGE_PAGE_SIZE)
		madvise((char *)start + unaligned_size,
			(size - unaligned_size) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE, MADV_HUGEPAGE);
}
