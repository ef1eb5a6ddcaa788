#include "daemon/admission.h"

#include <inttypes.h>

struct limits {
	const char *key; /* in the configuration */
	uint64_t tenant, host;
	uint64_t tenant_spare, host_spare;
};

static struct limits get_limits(const struct admission_request *request)
{
	const struct tenant_config *tenant = &request->tenant->config;
	const struct config *host = request->tenant->table->config;
	if (request->resource == RESOURCE_RING_BYTES)
		return (struct limits){ "max_ring_memory", tenant->max_ring_memory,
					host->max_ring_memory };
	uint64_t spare = request->resource == RESOURCE_SOCKETS ? SPARE_SOCKET_COUNT : 0;
	return (struct limits){ "max_connections", tenant->max_connections, host->max_connections,
				spare, request->is_operator ? 2 * spare : spare };
}

/* Returns the largest other user of the resource, and counts the users with the requester. */
static struct tenant *find_largest_user(const struct admission_request *request,
					uint64_t *user_count)
{
	struct tenant *largest = nullptr;
	*user_count = 1;
	FOR_EACH_TENANT(tenant, request->tenant->table) {
		uint64_t usage = tenant->usage[request->resource];
		if (!usage || tenant == request->tenant)
			continue;
		++*user_count;
		if (!largest || usage > largest->usage[request->resource])
			largest = tenant;
	}
	return largest;
}

int admission_check(const struct admission_request *request, struct tenant **victim,
		    struct error *error)
{
	const struct tenant *tenant = request->tenant;
	struct limits limits = get_limits(request);
	uint64_t tenant_usage = tenant->usage[request->resource] + request->amount;
	uint64_t host_usage = tenant->table->usage[request->resource] + request->amount;
	*victim = nullptr;
	if (tenant_usage > limits.tenant + limits.tenant_spare)
		return error_set(error, EDQUOT, "the tenant %s is at its %s of %" PRIu64,
				 tenant->config.name, limits.key, limits.tenant);
	if (host_usage <= limits.host + limits.host_spare)
		return 0;

	uint64_t user_count;
	struct tenant *largest = find_largest_user(request, &user_count);
	uint64_t share = (limits.host + limits.tenant_spare) / user_count;
	if (tenant_usage > share)
		return error_set(error, EDQUOT,
				 "the host is at its %s of %" PRIu64
				 ", and the tenant %s would exceed its equal share of %" PRIu64,
				 limits.key, limits.host, tenant->config.name, share);
	*victim = largest;
	return 0;
}
