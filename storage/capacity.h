/*
 * Decides when the store must evict files because its volume is nearly full, and down to which
 * share. The unit is bytes or files. The store makes space for its own growth, but never for that
 * of other programs, so this tracks which of the two used the free space.
 */
#pragma once

#include "base/util.h"

struct space {
	uint64_t total, free;
	uint64_t reserve; /* with less than this free, profiles are rejected */
	uint64_t used;	  /* by all tenants */
};

/* A zeroed one has made no observation. */
struct capacity {
	bool is_known;
	/* The highest `used + free` since the volume last had ample space, and `used` at that time.
	 */
	uint64_t baseline_size, baseline_used;
};

/* Tenants that use more than `share` are evicted down to `level`. */
struct eviction_plan {
	uint64_t share, level;
};

constexpr struct eviction_plan NO_EVICTION = { UINT64_MAX, UINT64_MAX };

/* The free space above the reserve at which eviction starts, so that no profile has to wait for it.
 */
uint64_t space_get_headroom(const struct space *space);

/* Records an observation. Returns the amount that the store can hold if it must evict, or else 0.
 */
uint64_t capacity_observe(struct capacity *capacity, const struct space *space);

/* Earlier observations overstated `used` by `amount`, as when files were removed by hand. */
void capacity_correct(struct capacity *capacity, uint64_t amount);

/* Divides `limit` equally among tenants with the nonzero `usages`, which it sorts. */
struct eviction_plan capacity_plan_eviction(uint64_t limit, uint64_t *usages, size_t tenant_count);

/*
 * Whether a tenant's spools, which cannot be evicted, may grow. They may exceed an equal share of
 * the volume only while half of it is free.
 */
bool space_allows_spooling(const struct space *space, uint64_t spool_bytes, uint64_t tenant_count);
