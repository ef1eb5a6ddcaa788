/* Parses the profiles that DevTools, --cpu-prof and --heap-prof write. Chrome traces embed them. */
#pragma once

#include "producer/readers/devtools_samples.h"

struct devtools {
	struct reader *reader;
	struct devtools_tree tree;
	struct devtools_samples samples;
	VECTOR(struct stackpipe_line_hits) line_hits; /* by node index in the file */
	bool is_heap, has_call_frames;
};

/* Call devtools_free() even if this fails. */
[[nodiscard]] int devtools_init(struct devtools *profile, struct reader *reader);
void devtools_free(struct devtools *profile);

/* Reads the current JSON member if it is "nodes", "samples", "timeDeltas" or "timestamps". */
void devtools_read_member(struct devtools *profile);

/* Reads the current JSON value as a profile, or as one chunk of a profile. */
void devtools_read_object(struct devtools *profile);

/* Validates what was read, and adds it to the writer. */
[[nodiscard]] int devtools_write(struct devtools *profile);
