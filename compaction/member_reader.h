/* Reads a profile by the path of its file, also after compaction has moved it into a segment. */
#pragma once

#include "compaction/segment.h"
#include "producer/readers/reader.h"

/* Starts zeroed. */
struct member_reader {
	/* Segments whose time ranges overlap are read alternately, so several stay open. */
	struct cached_segment {
		char path[PATH_MAX]; /* "" if the slot is unused */
		struct segment segment;
		struct error error; /* from opening it */
	} cache[4];
};

struct member_location {
	const char *path;	  /* of the file, which need not exist */
	const char *segment_path; /* nullptr unless the profile is known to be in a segment */
};

/* Works like read_profile(). Returns -ENOENT if neither a file nor a segment has the profile. */
[[nodiscard]] int member_reader_read(struct member_reader *members, struct member_location location,
				     struct reader *reader, struct stackpipe_writer *writer,
				     int64_t time_nanos);

void member_reader_free(struct member_reader *members);
