/* The files of one directory that are old enough to be compacted, and its segments. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "compaction/fingerprint.h"
#include "compaction/request.h"
#include "storage/segment_index.h"

/* A segment has that of all its sources. */
struct file_access {
	uid_t owner;
	gid_t group;
	mode_t mode;
};

struct source {
	struct segment_member member;
	enum source_state {
		SOURCE_PENDING,
		SOURCE_ADDED, /* to the segment that is being built */
		SOURCE_SKIPPED,
		SOURCE_REMOVED,
	} state;
	struct file_access access;
	int64_t modified_nanos;
	fingerprint_t fingerprint; /* from SOURCE_ADDED on */
};

/* Starts zeroed. */
struct source_list {
	VECTOR(struct source) sources; /* sorted by key, and then by format */
	string_vector segment_names;
	struct arena arena;
};

struct stat;
struct file_access file_access_from_status(const struct stat *status);
bool file_access_equal(struct file_access a, struct file_access b);

/* Takes only regular files that this user owns, or any user's if this is root. */
[[nodiscard]] int source_list_read(struct source_list *list, int directory,
				   const struct compaction *compaction);
void source_list_free(struct source_list *list);

/* Returns the first source whose key is not less than `key`, or the end of the list. */
struct source *source_list_seek(const struct source_list *list, const struct member_key *key);
