/* The daemon's side of shm/handshake.h: admits a client, and gives it a ring or the statistics. */
#pragma once

#include "daemon/connection.h"
#include "daemon/stats.h"

struct acceptor {
	struct connection_set connections;
	struct stats_source stats;
};

/* Takes ownership of `socket`. An operator may read the statistics of every tenant. */
void handshake_accept(struct acceptor *acceptor, struct tenant *tenant, int socket,
		      bool is_operator);

/* Tells the client why it is refused. */
void handshake_refuse(int socket, const struct error *error);
