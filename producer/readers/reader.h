/* Reads profile files into raw records. The format is detected from the content. */
#pragma once

#include "producer/readers/reader_state.h"

/*
 * Adds the profile at `path` to `writer`. The caller then commits it with `reader->info`, or aborts
 * after an error, whose message is in `reader->result`. A `time_nanos` of 0 selects the file's
 * time.
 */
[[nodiscard]] int read_profile(struct reader *reader, const char *path,
			       struct stackpipe_writer *writer, int64_t time_nanos);

/* The same for uncompressed `content`. A profile with no time of its own gets `default_nanos`. */
[[nodiscard]] int read_profile_from_memory(struct reader *reader, text_t content,
					   struct stackpipe_writer *writer, int64_t default_nanos);

void reader_free(struct reader *reader);
