/* The files that a command's arguments name, with directories expanded. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/vector.h"
#include "compaction/member_reader.h"
#include "supervisor/options.h"

struct input_file {
	const char *path;
	const char *relative; /* to the directory that was named, or else the last component */
	bool in_directory;    /* so it is skipped if it is not a profile */
	bool is_regular;
	uint32_t argument; /* the index of the argument that named it */
	uint64_t size;
	dev_t device;
	ino_t inode;
	const char *segment_path; /* if set, `path` is that of a file which this has replaced */
};

struct inputs {
	VECTOR(struct input_file) files;
	struct arena arena;

	/* Of the side of a comparison that is being expanded. */
	struct time_interval interval;
	struct excluded_times excluded;
};

/*
 * Adds `options->inputs`. Directories are searched recursively in name order, without hidden files.
 * A segment gives an input for each of its members, under the path that its source had.
 * A file whose name gives times outside the selected interval is left out, and is not opened.
 */
[[nodiscard]] int inputs_expand(struct inputs *inputs, const struct options *options,
				struct error *error);
void inputs_free(struct inputs *inputs);

static inline uint32_t inputs_get_count(const struct inputs *inputs)
{
	return vector_get_count(&inputs->files);
}

static inline const struct input_file *inputs_get_file(const struct inputs *inputs, uint32_t index)
{
	return &inputs->files.items[index];
}

/* The name for messages. */
const char *input_get_name(const struct input_file *file);

/* Works like read_profile(). `members` starts zeroed, and serves any number of files. */
[[nodiscard]] int input_read(const struct input_file *file, struct member_reader *members,
			     struct reader *reader, struct stackpipe_writer *writer,
			     int64_t time_nanos);

/* Whether a read `error` only means that a file found in a directory is not a profile, or is gone.
 */
bool input_is_skippable(const struct input_file *file, const struct error *error);

/* Logs why a file could not be read. `quiet` suppresses that for a skippable file. */
void log_input_error(const struct input_file *file, const struct error *error, bool quiet);

void log_input_warnings(const struct input_file *file, const struct read_result *result);
