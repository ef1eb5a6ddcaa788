/* From formats, file names and plug-ins to the list of outputs. */
#pragma once

#include "encoders/formats.h"
#include "encoders/plugin.h"
#include "shm/jobs.h"
#include "supervisor/options.h"

struct output {
	char name[ENCODER_NAME_SIZE], extension[ENCODER_NAME_SIZE];
	struct encoding encoding; /* a plug-in's has no encoder here */
	const char *plugin;	  /* its path, or nullptr */
	bool is_spool;
	int spool; /* its directory */
};

struct outputs {
	struct output *items;
	uint32_t count;
};

/* Appends a copy of `output`, which may move `items`. Returns 0 or -ENOMEM. */
[[nodiscard]] int outputs_add(struct outputs *outputs, const struct output *output);

void outputs_free(struct outputs *outputs);

/* These two parse command-line options: each reports wrong usage, and returns an exit status. */

/* One for each of `--format`, which defaults to pprof, and one for each `--encoder`. */
int outputs_for_directory(struct outputs *outputs, const struct options *options);

/* One for each `--output`, in order. */
int outputs_for_files(struct outputs *outputs, const struct options *options);
