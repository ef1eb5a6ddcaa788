/* The sink of `serve`: stores each profile, and spools it for its tenant's destinations. */
#pragma once

#include "daemon/compactor.h"
#include "daemon/services.h"
#include "daemon/sink.h"
#include "daemon/spools.h"

struct store_sink {
	struct sink base;
	struct pipeline *pipeline;
	struct outputs outputs;
	struct output_list file_outputs; /* none if the daemon only exports */
	struct retention retention;
	struct compactor compactor;
	struct services services;
	struct spools spools;
};

/* The owner then opens `retention.directories`, and calls the next two functions. */
void store_sink_init(struct store_sink *sink);

/* Creates the spools of `settings`. The sink does not use them yet. */
[[nodiscard]] int store_sink_open_spools(struct store_sink *sink, struct settings *settings,
					 struct error *error);

/* Moves the outputs and the routes out of `settings`. */
void store_sink_take_outputs(struct store_sink *sink, struct settings *settings);

/* The same for a running sink, after the tenants' settings changed. No job may be running. */
void store_sink_reconfigure(struct store_sink *sink, struct settings *settings);
