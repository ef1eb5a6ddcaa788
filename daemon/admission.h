/*
 * Shares connections and ring memory between tenants. While the host is below its limit, a tenant
 * may use up to its own quota. At the limit, a tenant is still admitted up to an equal share, and
 * the tenant that uses the most gives up the same amount. So nothing is reserved while it is
 * unused, and no group of tenants can lock out another.
 */
#pragma once

#include "daemon/tenant.h"

/* Sockets allowed beyond max_connections, so that `stats` still gets a response. */
constexpr uint64_t SPARE_SOCKET_COUNT = 16;

struct admission_request {
	const struct tenant *tenant;
	enum resource resource;
	uint64_t amount;
	bool is_operator; /* doubles the host's spare sockets */
};

/*
 * Returns 0 if the request is admitted, or -EDQUOT. Sets `*victim` to the tenant from which the
 * caller must then evict `amount`, or to nullptr. Changes no usage.
 */
[[nodiscard]] int admission_check(const struct admission_request *request, struct tenant **victim,
				  struct error *error);
