/* What the unit tests share. Each file defines add_tests(). */
#pragma once

#include <check.h>
#include <stackpipe/normalizer.h>

void add_tests(TCase *tests);

/* Makes the nth allocation from now fail, or none for 0. */
void fail_allocation(long nth);

/* Whether the allocation selected by fail_allocation() has failed. */
bool allocation_has_failed(void);

/* Makes malloc() fill new memory with `pattern`, to expose uninitialized reads. */
void fill_allocations(uint16_t pattern);

/* A seeded generator. Returns a number below `bound`. */
uint32_t get_random_below(uint64_t *state, uint32_t bound);

/* Commits a time profile with few distinct frames, so that equal stacks are common. */
int write_random_tree(struct stackpipe_writer *writer, uint64_t seed, uint32_t node_count);

int normalize_written(struct stackpipe_normalizer *normalizer,
		      const struct stackpipe_writer *writer,
		      const struct stackpipe_options *options,
		      const struct stackpipe_profile **profile);
