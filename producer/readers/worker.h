/* The producer process of a private pipeline: reads files into its ring, in order. */
#pragma once

#include "producer/readers/reader.h"

struct reader_setup {
	int control, ring, notify_fd;
	/* Works like read_profile(), for the input `index`. */
	int (*read_input)(const struct reader_setup *setup, uint32_t index, struct reader *reader,
			  struct stackpipe_writer *writer);
	uint32_t inputs_get_count;
	uint64_t largest_size;
	int64_t time_nanos;
	const char *sample_type; /* from --sample-type, or nullptr */
	bool reads_line_hits, keeps_timeline;
};

struct input_range {
	uint32_t start, end; /* of inputs */
};

/*
 * Reads each range received on `control`, up to the one with the last input. Sends a
 * `struct read_result` for each input, before it commits that profile.
 */
int reader_main(const struct reader_setup *setup);
