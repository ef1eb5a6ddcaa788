/*
 * Applies a changed configuration to a running daemon. Everything that can fail comes first, so a
 * bad file changes nothing. The new settings then wait until the removed tenants are drained and no
 * job is running, since a job refers to its outputs by index. Producers keep committing meanwhile.
 */
#pragma once

#include "daemon/daemon.h"
#include "daemon/receiver.h"
#include "daemon/settings.h"
#include "daemon/store_sink.h"

struct reload {
	/* Set by the owner. */
	struct daemon *daemon;
	struct store_sink *sink;
	const struct options *options;
	const struct outputs *store_outputs;
	struct receiver *receiver;

	bool is_pending;
	struct settings settings; /* while it is pending */
};

/* Reads the configuration again, in place of any pending one. Logs why if it is refused. */
void reload_start(struct reload *reload);

/*
 * Call before each turn of the event loop. Returns the next deadline, or 0: a removed tenant's last
 * connection can close without an event.
 */
int64_t reload_poll(struct reload *reload);

/* Discards the pending settings, if there are any. */
void reload_cancel(struct reload *reload);
