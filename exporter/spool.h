/* An exporter's access to its spool directory. It uses the path, so the directory may be remade. */
#pragma once

#include <limits.h>

#include "exporter/queue.h"

/* How much of a split profile has been sent. This is also the format of its progress file. */
struct spool_progress {
	uint32_t first_sample, sample_count; /* of the current chunk */
	uint32_t rejected_count;	     /* of earlier chunks */
	uint32_t time_offset_millis;	     /* of the current chunk; may be absent from the file */
};

struct spool {
	const char *path;
	uint32_t scan_count;
	int64_t oldest_spooled_at; /* at the last scan, in nanoseconds since the epoch, or 0 */
};

/* Makes `queue` list the profiles that are in the directory, which may be missing. */
[[nodiscard]] int spool_scan(struct spool *spool, struct queue *queue, struct error *error);

void spool_format_path(const struct spool *spool, const char *name, char path[static PATH_MAX]);

/* Removes a profile and its progress file. A profile that is missing already is no error. */
[[nodiscard]] int spool_remove(const struct spool *spool, const char *name, struct error *error);

/* Returns a zeroed progress if none was saved. */
struct spool_progress spool_load_progress(const struct spool *spool, const char *name);

/* Ignores errors: without the file, chunks are sent again, which at-least-once delivery allows. */
void spool_save_progress(const struct spool *spool, const char *name,
			 const struct spool_progress *progress);
