#pragma once

#include <stddef.h>

/*
 * Backs the next `size` bytes of heap with huge pages and stops malloc from trimming them, because
 * a page fault for each 4 KiB dominates short runs. This changes process-wide malloc settings, so
 * the libraries must not call it.
 */
void prefer_huge_heap(size_t size);

/*
 * Like prefer_huge_heap(), and also faults in the first `populated_size` bytes. A worker calls it
 * while it would otherwise wait for its first input.
 */
void populate_huge_heap(size_t size, size_t populated_size);

/* Requests huge pages for an allocation that is about to be filled. Small ones are unaffected. */
void prefer_huge_pages(void *start, size_t size);
