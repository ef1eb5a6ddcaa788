#include "daemon/settings.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/log.h"
#include "daemon/receiver.h"

static constexpr uint64_t FDS_PER_CONNECTION = 3; /* socket, ring and map archive */
static constexpr uint64_t FDS_PER_OUTPUT = 2;
static constexpr uint64_t FDS_PER_ENCODER = 4;
static constexpr uint64_t RESERVED_FD_COUNT = 256;

int settings_read_config(struct settings *settings, const struct options *options,
			 struct error *error)
{
	struct config *config = &settings->config;
	config_init(config);
	if (options->config && config_read(config, options->config, error))
		return error_get_code(error);
	VECTOR_FOR_EACH(root, &options->source_maps) {
		const char *only_tenant;
		if (config_add_source_map_root(config, *root, &only_tenant))
			return error_set_no_memory(error);
		if (only_tenant)
			log_line(
				"--source-maps %s has no {tenant}, so it is for the tenant %s alone",
				*root, only_tenant);
	}
	if (options->listen && config_add_local_tenant(config))
		return error_set_no_memory(error);
	return receiver_check(config, options->listen, error);
}

int settings_add_outputs(struct settings *settings, const struct options *options,
			 const struct outputs *store_outputs, struct error *error)
{
	struct exports *exports = &settings->exports;
	struct outputs *outputs = &settings->outputs;
	for (uint32_t i = 0; i < store_outputs->count; i++) {
		if (outputs_add(outputs, &store_outputs->items[i]))
			return error_set_no_memory(error);
	}
	int err = exports_add_routes(exports, outputs, &options->exports, nullptr, options, error);
	if (!err)
		err = exports_add_routes(exports, outputs, &settings->config.exports, nullptr,
					 options, error);
	VECTOR_FOR_EACH(tenant, &settings->config.tenants) {
		if (!err)
			err = exports_add_routes(exports, outputs, &tenant->exports, tenant->name,
						 options, error);
	}
	if (!err && !outputs->count)
		return error_set(error, EINVAL, "give --out-dir DIR, or an export");
	return err;
}

static int check_output_count(const struct settings *settings, const struct tenant_config *tenant,
			      struct error *error)
{
	uint32_t count = settings->outputs.count - settings->exports.count;
	FOR_EACH_ROUTE(route, &settings->exports)
		count += tenant_config_uses_route(tenant, route);
	if (count <= MAX_OUTPUTS)
		return 0;
	return error_set(error, E2BIG, "%s%s can have at most %d formats and exports together",
			 *tenant->name ? "the tenant " : "a tenant", tenant->name, MAX_OUTPUTS);
}

int settings_check(const struct settings *settings, struct error *error)
{
	int err = check_output_count(settings, &settings->config.defaults, error);
	VECTOR_FOR_EACH(tenant, &settings->config.tenants)
		err = err ? err : check_output_count(settings, tenant, error);
	return err;
}

void settings_fit_fd_limit(struct settings *settings)
{
	struct config *config = &settings->config;
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);

	/* The store's encoders, and an estimate of two for the spools and the normalizer. */
	uint64_t encoder_count = settings->outputs.count - settings->exports.count + 2;
	uint64_t reserved = RESERVED_FD_COUNT + vector_get_count(&config->tenants) +
			    FDS_PER_OUTPUT * settings->outputs.count +
			    FDS_PER_ENCODER * encoder_count * (config->max_pipelines - 1);
	uint64_t available = limit.rlim_cur - MIN(limit.rlim_cur, reserved);
	uint64_t max_connections = MAX(available / FDS_PER_CONNECTION, 1);
	if (max_connections >= config->max_connections)
		return;
	config->max_connections = max_connections;
	log_line("the limit on open files allows only %" PRIu64 " connections", max_connections);
}

void settings_free(struct settings *settings)
{
	exports_free(&settings->exports);
	outputs_free(&settings->outputs);
	config_free(&settings->config);
	*settings = (struct settings){};
}
