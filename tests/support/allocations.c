/* Intercepts the allocations of the code under test, through the linker's --wrap. */
#include "support/suite.h"

// NOLINTBEGIN(misc-use-internal-linkage): the linker refers to these by their assembler names
void *real_malloc(size_t size) __asm__("__real_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__real_calloc");
void *real_realloc(void *old, size_t size) __asm__("__real_realloc");
void *wrap_malloc(size_t size) __asm__("__wrap_malloc");
void *wrap_calloc(size_t count, size_t size) __asm__("__wrap_calloc");
void *wrap_realloc(void *old, size_t size) __asm__("__wrap_realloc");

static long countdown;
static bool has_failed;
static uint16_t fill_pattern;

void fill_allocations(uint16_t pattern)
{
	fill_pattern = pattern;
}

void fail_allocation(long nth)
{
	countdown = nth;
	has_failed = false;
}

bool allocation_has_failed(void)
{
	return has_failed;
}

static bool should_fail(void)
{
	if (!countdown)
		return false;
	countdown--;
	has_failed = !countdown;
	return has_failed;
}

void *wrap_malloc(size_t size)
{
	uint16_t *memory = should_fail() ? nullptr : real_malloc(size);
	for (size_t i = 0; memory && fill_pattern && i < size / sizeof(*memory); i++)
		memory[i] = fill_pattern;
	return memory;
}

void *wrap_calloc(size_t count, size_t size)
{
	return should_fail() ? nullptr : real_calloc(count, size);
}

void *wrap_realloc(void *old, size_t size)
{
	return should_fail() ? nullptr : real_realloc(old, size);
}
// NOLINTEND(misc-use-internal-linkage)
