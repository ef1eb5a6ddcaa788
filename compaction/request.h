/* The parameters and the results of one run of compaction. docs/storage.md has the rules. */
#pragma once

#include "base/vector.h"

/* A file is compacted if it is older than both. */
struct compaction_cutoff {
	int64_t collected_before; /* the time in its name */
	int64_t modified_before;  /* on the store clock */
};

struct compaction_result {
	uint64_t removed_files, removed_bytes;
	uint64_t segments, segment_bytes; /* that were written */
	uint64_t skipped_files;		  /* that are old enough, but stay as they are */
	uint64_t error_count;
};

struct compaction {
	const char *directory;
	/* Only `directory`/SERVICE/KIND is compacted, and not while another process compacts it. */
	bool is_daemon_tenant;
	struct compaction_cutoff cutoff;
	string_vector plugin_extensions; /* whose files are left alone; not owned */

	/* Each gets a message that starts with a path. Compaction then continues. */
	void (*on_skip)(struct compaction *compaction, const char *message);
	void (*on_error)(struct compaction *compaction, const char *message);
	struct compaction_result result;
};
