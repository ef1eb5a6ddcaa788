/* Makes a segment durable and visible. */
#pragma once

#include "compaction/sources.h"

struct segment_file {
	const char *name;
	text_t content;
	struct file_access access;
	int64_t modified_nanos;
};

/*
 * Writes the file without a name, syncs it, reads it back and compares it with `file->content`.
 * Then links it, and syncs `directory`.
 */
[[nodiscard]] int segment_file_write(const struct segment_file *file, int directory,
				     struct error *error);
