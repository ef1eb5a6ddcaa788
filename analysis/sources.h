/* The text of source files: from the disk or, failing that, from a source map's sourcesContent. */
#pragma once

#include "analysis/run.h"
#include "normalizer/sourcemap/sources_content.h"

struct source_file {
	const struct source_content *content; /* nullptr if there is a `problem` */
	char problem[96];		      /* why there is no text, or empty */
};

/* A zeroed set is empty. */
struct sources {
	struct blob_set paths;
	VECTOR(struct source_file) files; /* by path */
	struct sources_content contents;  /* by path */
};

/* Requests a file, and returns its index in `files`. The empty path has index 0. */
uint32_t sources_add(struct sources *sources, text_t path);

/* Reads the requested files. A file that cannot be read is no error: it has a `problem`. */
[[nodiscard]] int sources_load(struct sources *sources, const struct run *run,
			       const struct options *options, struct error *error);
void sources_free(struct sources *sources);

static inline uint32_t source_file_get_line_count(const struct source_file *file)
{
	return file->content ? vector_get_count(&file->content->line_offsets) : 0;
}

/* `line` is from 1 to the line count. The result has no line terminator. */
text_t source_file_get_line(const struct source_file *file, uint32_t line);
