/* A client's socket and, if the client is a producer, its ring. */
#pragma once

#include "daemon/tenant.h"
#include "supervisor/loop.h"

enum connection_state {
	CONNECTION_HANDSHAKE, /* waiting for the handshake request */
	CONNECTION_OPEN,
	CONNECTION_DRAINING, /* takes no more commits, but still stores the earlier ones */
	/*
	 * Closed, but the client has not read the handshake response. Its descriptor counts against
	 * the daemon's limit in the kernel, so the connection still counts against the tenant's
	 * quota.
	 */
	CONNECTION_LINGERING,
};

/* Whether the store has the directory of the connection's service. */
enum service_state {
	SERVICE_UNKNOWN,
	SERVICE_REQUESTED,
	SERVICE_READY,
};

struct connection {
	LIST_ENTRY(connection) in_tenant;
	TAILQ_ENTRY(connection) in_ready_list, in_idle_list;
	struct connection_set *set;
	struct tenant *tenant;
	uint64_t id;
	enum connection_state state;
	enum service_state service_state;
	struct watch socket;
	struct handshake_request handshake_request;
	bool is_operator;
	bool is_in_ready_list;
	int64_t idle_since; /* 0 unless it is in the idle list */

	struct ring ring;
	int ring_fd;
	int map_archive_fd;    /* or -1 */
	uint64_t end_position; /* while draining: what was committed before */
	uint64_t counted_drops[RING_DROP_COUNT];
	STAILQ_HEAD(, job) jobs; /* those not released, in the ring's order */
	uint32_t job_count;

	uint32_t slot; /* the ring's index in each normalizer */
	bool has_slot;
};

struct connection_set {
	struct loop *loop;
	uint64_t last_id;
	uint64_t open_count; /* of those that are not draining or lingering */
	TAILQ_HEAD(, connection) ready_list, idle_list;
	u32_vector closed_slots; /* which normalizers may still map */
};

void connection_set_init(struct connection_set *set, struct loop *loop);

/* Takes ownership of `socket.fd` on success. Returns nullptr if memory ran out. */
struct connection *connection_create(struct connection_set *set, struct tenant *tenant,
				     struct watch socket);

/* Moves a connection that has no ring yet to `tenant`. */
void connection_set_tenant(struct connection *connection, struct tenant *tenant);

/* The ring's capacity follows from the tenant's max_profile_size. */
[[nodiscard]] int connection_create_ring(struct connection *connection);

/* Moves the connection forward to `state`. Does nothing if it is there or beyond already. */
void connection_advance(struct connection *connection, enum connection_state state);

/* Releases a draining connection that has no jobs. It is freed unless it lingers. */
void connection_close(struct connection *connection);

/* Adds `connection` to the ready list, which ingest_poll() processes. */
void connection_mark_ready(struct connection *connection);

void connection_mark_idle(struct connection *connection, int64_t now);
void connection_clear_idle(struct connection *connection);

/* Frees the lingering connections whose clients have read the handshake response or exited. */
void connections_free_lingering(struct tenant_table *tenants);

/* Frees the connections of a tenant that is removed. All must be lingering. */
void connections_free_all(struct tenant *tenant);

/* Ends one connection of `tenant` that uses `resource`. Its committed profiles are still stored. */
void connections_evict_one(struct tenant *tenant, enum resource resource);
