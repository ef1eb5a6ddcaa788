/* Writes a collector's samples as raw profiles. */
#pragma once

#include "producer/perf/collector.h"

/* The caller sets the first three members and zeroes the rest. It serves many profiles in turn. */
struct profile_writer {
	const struct collector *collector;
	struct blob_set *strings; /* those that the current profile has, with the writer's ids */
	bool labels_processes;	  /* so that the samples of several can be told apart */

	struct stackpipe_writer *writer;
	struct row_set mappings, label_sets; /* their ids are the writer's */
	u32_vector location_ids;	     /* by frame of the collector; 0 until it is added */
	u32_vector added_frames;	     /* by location id, less one */
	VECTOR(struct stackpipe_source_line) lines;
	u32_vector stack;
	struct buffer name;
};

[[nodiscard]] int profile_writer_begin(struct profile_writer *profile,
				       struct stackpipe_writer *writer);
void profile_writer_free(struct profile_writer *profile);

uint32_t profile_writer_add_string(struct profile_writer *profile, text_t text);

/* pprof takes the first mapping for the program's. Call this for each sample before adding any. */
void profile_writer_add_program_mapping(struct profile_writer *profile, uint32_t sample);
void profile_writer_add_sample(struct profile_writer *profile, uint32_t sample,
			       const int64_t *values);

/* Adds the resource attributes of `process`. No string can be added after it. */
void profile_writer_add_resource(struct profile_writer *profile, const struct process *process);

/* Whether memory ran out, in which case the profile must be aborted. */
bool profile_writer_has_failed(const struct profile_writer *profile);

static inline struct process *collector_get_sample_process(const struct collector *collector,
							   uint32_t sample)
{
	uint32_t thread = ROW_SET_ROWS(&collector->samples, struct sample_key)[sample].thread;
	return collector->processes
		.items[ROW_SET_ROWS(&collector->threads, struct thread_key)[thread].process - 1];
}
