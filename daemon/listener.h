/* The daemon's sockets. The socket, or on the main socket the client's uid, selects the tenant. */
#pragma once

#include "daemon/handshake.h"

struct listener {
	LIST_ENTRY(listener) in_set;
	struct watch socket;
	struct listener_set *set;
	enum {
		LISTENER_MAIN,
		LISTENER_PREPARED, /* bound, but not accepting until listeners_commit() */
		LISTENER_TENANT,
	} role;
	struct tenant *tenant; /* for LISTENER_TENANT */
	uint64_t mode, group;
	ino_t inode;
	char path[];
};

struct listener_set {
	/* Set by the owner. */
	struct loop *loop;
	struct tenant_table *tenants;
	struct acceptor *acceptor;

	LIST_HEAD(, listener) listeners;
	int64_t resume_at; /* 0 unless accepting is paused */
};

/* Listens on `main_path` and on each tenant's own socket. Call listeners_close() in any case. */
[[nodiscard]] int listeners_open(struct listener_set *set, const char *main_path,
				 struct error *error);

/* Binds the sockets that `config` adds. Follow it with one of the next two, even after a failure.
 */
[[nodiscard]] int listeners_prepare(struct listener_set *set, const struct config *config,
				    struct error *error);
void listeners_cancel(struct listener_set *set);

/* Makes the sockets match the tenants' current settings. It continues after a failure. */
[[nodiscard]] int listeners_commit(struct listener_set *set, struct error *error);

/* Whether the client of `connection` would get the same tenant if it connected now. */
bool listeners_would_accept(struct listener_set *set, const struct connection *connection);

/* Accepts every connection that is in a backlog. */
void listeners_accept_all(struct listener_set *set);

/* Also removes the sockets' files. It may be called again. */
void listeners_close(struct listener_set *set);

/* Returns the next deadline, or 0. */
int64_t listeners_run_timers(struct listener_set *set, int64_t now);
