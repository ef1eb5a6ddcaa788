/* The container format of perf.data, in its file and pipe forms. */
#pragma once

#include "base/decompressor.h"
#include "base/intern.h"
#include "producer/perf/records.h"

struct recorded_event {
	struct perf_event_attr attributes;
	text_t name; /* empty if the file has none */
	bool has_samples;
};

/* Points into the file's bytes. It starts zeroed but for `bytes` and `error`. */
struct perf_file {
	text_t bytes;
	struct error *error;

	VECTOR(struct recorded_event) events;
	struct row_set ids;	  /* uint64_t */
	u32_vector event_indexes; /* by row of `ids` */
	struct blob_set paths;
	VECTOR(text_t) build_ids; /* by id in `paths` */
	text_t architecture, release;
	uint64_t kernel_address; /* of _text */
	uint64_t lost_count;

	record_position_vector positions; /* sorted; offsets past `bytes` are in `decompressed` */
	struct buffer decompressed;
	struct decompressor decompressor;
};

/* Reads the metadata and indexes the records. Call perf_file_free() even if it fails. */
[[nodiscard]] int perf_file_parse(struct perf_file *file);
void perf_file_free(struct perf_file *file);

struct perf_record perf_file_get_record(const struct perf_file *file, size_t offset);

/* Returns the index in `events` of the event that produced `record`. There must be one. */
uint32_t perf_file_find_event(const struct perf_file *file, const struct perf_record *record);

/* Empty if the file has none for `path`. */
text_t perf_file_find_build_id(const struct perf_file *file, text_t path);

/* Records an error at `offset`, and returns its code. */
PRINTF(4)
int perf_file_set_error(struct perf_file *file, size_t offset, int code, const char *format, ...);
