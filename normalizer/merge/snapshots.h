/* The latest snapshot of each process, whose values are added to a merge when it finishes. */
#pragma once

#include "base/intern.h"
#include "base/vector.h"

struct pending_value {
	size_t index; /* in the merge's sums */
	int64_t value;
};

typedef VECTOR(struct pending_value) pending_value_vector;

struct snapshot_key {
	uint32_t process; /* from snapshots_intern_process() */
	int64_t time_nanos;
	uint64_t family; /* from profile_id_get_family() */
};

struct snapshot {
	struct snapshot_key key;
	pending_value_vector values;
};

/* A zeroed set is empty. */
struct snapshots {
	struct blob_set processes;
	VECTOR(struct snapshot) latest; /* by process */
};

/* Sets `*process` to the index, from 1, of the process with `key`. Returns 0 or -ENOMEM. */
[[nodiscard]] int snapshots_intern_process(struct snapshots *snapshots, text_t key,
					   uint32_t *process);

/*
 * Returns the vector for the values of the snapshot `key`, valid until the next process is
 * interned, or nullptr if that process has a later snapshot.
 */
pending_value_vector *snapshots_begin(struct snapshots *snapshots, struct snapshot_key key);

void snapshots_free(struct snapshots *snapshots);
