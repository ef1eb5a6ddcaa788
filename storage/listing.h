/*
 * Lists a directory as if it had not been compacted: each member of a segment is an entry with the
 * path that its source had. No profile is missed while compaction runs, but one may be listed both
 * as a file and as a member, and a listed file may be in a segment by the time it is opened.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

struct listing_entry {
	const char *path;
	const char *segment_path; /* nullptr unless it is a member */
	uint32_t source_size;	  /* of a member */
};

struct listing {
	struct arena *arena; /* holds the paths */
	/* Returns whether to list an entry or a member. A segment that it refuses is not opened. */
	bool (*select_name)(void *context, const char *name);
	void *context;
	/* A stack. What one call pushes is popped in name order. */
	VECTOR(struct listing_entry) entries;
};

/* Omits hidden entries. A directory that has been removed has none. */
[[nodiscard]] int listing_push_directory(struct listing *listing, const char *directory,
					 struct error *error);

/* A file without an index is pushed as it is. `path` must outlive the entries. */
[[nodiscard]] int listing_push_segment(struct listing *listing, const char *path,
				       struct error *error);
