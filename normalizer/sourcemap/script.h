/* Finding and loading the map of one script. */
#pragma once

#include <stackpipe/writer.h>

#include "normalizer/sourcemap/map.h"
#include "normalizer/sourcemap/roots.h"

/* The parts of a file's status that reveal a change. All zeros if the file does not exist. */
struct file_stamp {
	uint64_t device, inode, size;
	int64_t changed_nanos;
};

struct script {
	enum stackpipe_verdict verdict;
	struct source_map map; /* if the verdict is STACKPIPE_MAPPED */
	int64_t changed_nanos; /* the latest change time of the files that were read */
	bool needs_reload;     /* the cached result cannot be trusted */

	/* The files that were tried: the script, its declared map and SCRIPT.map. */
	struct tracked_file {
		char *path;
		struct file_stamp file_stamp;
	} files[3];
	size_t file_count, walked_count;
};

/* `script` starts zeroed. `name` is a normalized path or URL under one of the roots. */
void script_load(struct script *script, const struct roots *roots, text_t name);

/* Loads the map at `range` in a producer's archive. `script` starts zeroed. */
void script_load_from_archive(struct script *script, text_t name, int archive_fd,
			      const struct stackpipe_script_map *range);

void script_free(struct script *script);

bool script_is_current(const struct script *script);

/* `changed_nanos`, including directory renames. The first call examines every ancestor. */
int64_t script_get_change_time(struct script *script);
