/*
 * The output files of one profile in a private pipeline. The supervisor opens them unnamed, the
 * encoders write them, and they get their names only when all are complete.
 */
#pragma once

#include "storage/staged_file.h"
#include "supervisor/pipeline.h"

struct output_file {
	const char *path;
	char *resolved_path; /* `path` without symbolic links, if it exists */
	struct staged file;  /* its directory is owned here */
	bool is_stream;	     /* stdout, a pipe or a device, which is written in place */
	uint64_t size;
};

struct output_set {
	uint64_t serial;
	struct output_file files[MAX_OUTPUTS];
	uint32_t count;
	uint32_t pending_count; /* of the encoders that have not reported */
	struct error error;	/* the first one, for the caller to log */
};

/* `paths` has one entry for each output. The strings must outlive the set. */
[[nodiscard]] int output_set_open(struct output_set *set, const char *const *paths, uint32_t count,
				  bool create_directories);

/* Sends the files to the encoders. Call it after the normalizer has reported on the profile. */
[[nodiscard]] int output_set_submit(struct output_set *set, struct pipeline *pipeline);

/* Records an encoder's report. Returns whether it was the last one. */
bool output_set_add_report(struct output_set *set, uint32_t output,
			   const struct output_report *report);

/* Gives the files their names, unless one of them has failed. */
[[nodiscard]] int output_set_commit(struct output_set *set);

/* Discards the files that were not committed. It may be called more than once. */
void output_set_close(struct output_set *set);

/* Writes `content` to one file by the same rules, with no encoder. */
[[nodiscard]] int write_output_file(const char *path, text_t content, struct error *error);
