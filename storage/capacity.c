#include "storage/capacity.h"

#include <stdlib.h>

static uint64_t subtract_saturating(uint64_t minuend, uint64_t subtrahend)
{
	return minuend - MIN(minuend, subtrahend);
}

uint64_t space_get_headroom(const struct space *space)
{
	return MIN(space->total / 20, GIB);
}

static bool is_nearly_full(const struct space *space)
{
	return space->free < space->reserve + space_get_headroom(space);
}

/* With no history, the store counts as the cause only if it is the largest user and kept to the
 * reserve. */
static void set_first_baseline(struct capacity *capacity, const struct space *space)
{
	bool is_store_the_cause =
		space->used >= subtract_saturating(space->total, space->free) / 2 &&
		space->free > space->reserve / 2;
	uint64_t size = space->used + space->free;
	if (is_nearly_full(space) && !is_store_the_cause)
		size += space_get_headroom(space);
	*capacity = (struct capacity){ true, size, space->used };
}

uint64_t capacity_observe(struct capacity *capacity, const struct space *space)
{
	uint64_t headroom = space_get_headroom(space), size = space->used + space->free;
	uint64_t limit = subtract_saturating(size, space->reserve + headroom);
	bool has_ample_space = space->used < limit - limit / 5;
	if (has_ample_space)
		*capacity = (struct capacity){ true, size, space->used };
	else if (!capacity->is_known)
		set_first_baseline(capacity, space);
	capacity->baseline_size = MAX(capacity->baseline_size, size);

	uint64_t other_growth = capacity->baseline_size - size;
	uint64_t own_growth = subtract_saturating(space->used, capacity->baseline_used);
	bool is_store_the_cause =
		other_growth <= MIN(own_growth, headroom - headroom / 4) && limit >= headroom;
	return is_nearly_full(space) && is_store_the_cause ? limit : 0;
}

void capacity_correct(struct capacity *capacity, uint64_t amount)
{
	capacity->baseline_size = subtract_saturating(capacity->baseline_size, amount);
	capacity->baseline_used = subtract_saturating(capacity->baseline_used, amount);
}

static int compare_usages(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

struct eviction_plan capacity_plan_eviction(uint64_t limit, uint64_t *usages, size_t tenant_count)
{
	/* A tenth more than needed, or each new file would cause a sweep. */
	uint64_t remaining = limit - limit / 10;
	qsort(usages, tenant_count, sizeof(*usages), compare_usages);
	for (size_t i = 0; i < tenant_count; i++) {
		/* The larger tenants divide what the smaller ones leave. */
		uint64_t level = remaining / (tenant_count - i), share = limit / tenant_count;
		if (usages[i] > MAX(level, share))
			return (struct eviction_plan){ MAX(level, share), level };
		remaining = subtract_saturating(remaining, usages[i]);
	}
	return NO_EVICTION;
}

bool space_allows_spooling(const struct space *space, uint64_t spool_bytes, uint64_t tenant_count)
{
	uint64_t available = subtract_saturating(space->free, space->reserve);
	return available >= space->used || spool_bytes * tenant_count <= space->used + available;
}
