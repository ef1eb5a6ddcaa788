/* The daemon's limits and tenants: the defaults, and the INI file that changes them. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "shm/jobs.h"

/* The tenant of every HTTP request while no tenant has a token. */
#define LOCAL_TENANT "local"

constexpr uint32_t MAX_PIPELINES = 64;
/* Of `max_pipelines`, this many are kept for tenants without a backlog. */
constexpr uint32_t SPARE_PIPELINE_COUNT = 2;

struct tenant_config {
	char name[TENANT_NAME_SIZE];
	int line_number; /* of its section, or 0 */
	u32_vector uids;
	const char *socket;
	uint64_t socket_mode, socket_group;
	uint64_t group; /* may read the tenant's files, unless it is NO_GROUP */

	uint64_t max_connections, max_ring_memory, max_profile_size, max_output_size;
	uint64_t max_services, max_files, max_disk, max_spool;
	uint64_t max_ingest_rate; /* bytes a second */
	int64_t max_age;
	int64_t compact_after; /* or DURATION_NEVER */
	string_vector tokens;
	string_vector source_maps, exports;
	bool has_own_exports; /* `exports`, even if empty, replaces the daemon's */
};

/* Owns its strings and vectors. A copy of a `struct tenant_config` borrows them. */
struct config {
	u32_vector recorders; /* the uids, besides root, that may send other users' profiles */
	uint64_t socket_mode, socket_group;
	uint64_t max_tenants, max_connections, max_ring_memory, max_worker_memory;
	uint64_t max_services, max_files, max_pipelines;
	uint64_t min_free_disk;
	bool has_min_free_disk; /* otherwise it follows from the size of the volume */
	int64_t cpu_budget, worker_timeout, plugin_timeout, drain_timeout;
	string_vector exports;

	/* Of the HTTP receiver. */
	uint64_t max_http_connections, max_request_size, max_decompressed_size;
	int64_t max_request_wait, request_timeout;
	const char *tls_certificate, *tls_key; /* the contents of the files, or nullptr */

	struct tenant_config defaults;
	VECTOR(struct tenant_config) tenants;
	struct arena arena;
};

/* Sets the defaults. */
void config_init(struct config *config);
void config_free(struct config *config);

/*
 * Applies `text` to a `config` fresh from config_init(), which must be freed even after a failure.
 * Looks up users, groups and the files that settings name, but changes and logs nothing.
 */
[[nodiscard]] int config_parse(struct config *config, text_t text, struct error *error);

/* The same for a file. A message starts with `path`. */
[[nodiscard]] int config_read(struct config *config, const char *path, struct error *error);

/*
 * Returns the settings of the tenant whose directory is `name`, which are the defaults for uid-N.
 * Returns nullptr if no producer can be that tenant, as after it was renamed or removed.
 */
const struct tenant_config *config_find_tenant(const struct config *config, const char *name);

bool config_has_tokens(const struct config *config);

/* For --listen: adds LOCAL_TENANT, unless it has a section or some tenant has a token. */
[[nodiscard]] int config_add_local_tenant(struct config *config);

/*
 * Adds the root of a --source-maps option, which must outlive `config`. With {tenant} it is for
 * every tenant, and `*only_tenant` is nullptr. Otherwise it is for the tenant of the daemon's user,
 * and `*only_tenant` is that tenant's name, until the next call.
 */
[[nodiscard]] int config_add_source_map_root(struct config *config, const char *root,
					     const char **only_tenant);
