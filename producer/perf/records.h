/* The records of perf_event_open(2), from a ring buffer or from a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "base/text.h"
#include "base/vector.h"

/* A read past the end returns zeros and sets `is_truncated`. */
struct field_reader {
	text_t rest;
	bool is_truncated;
};

text_t fields_take_array(struct field_reader *fields, uint64_t count, size_t size);
uint64_t fields_take_u64(struct field_reader *fields);
uint32_t fields_take_u32(struct field_reader *fields);

/* Returns the string at the start of the remaining bytes, without consuming it. */
text_t fields_peek_string(const struct field_reader *fields);

struct perf_record {
	uint32_t type;
	uint16_t misc;
	text_t body;
};

/* `bytes` must start with a whole record. */
struct perf_record perf_record_from_bytes(const char *bytes);

/* Returns 0 if the record has no timestamp. */
uint64_t perf_record_get_time(const struct perf_record *record,
			      const struct perf_event_attr *event);

struct perf_sample {
	uint32_t pid, tid;
	uint64_t address, time, period;
	bool is_in_kernel;
	text_t call_chain;
	uint64_t register_mask; /* 0 unless `registers` are those of a 64-bit process */
	text_t registers, stack;
};

/* Returns false if the record is too short. The unused end of the stack copy may be absent. */
bool perf_sample_parse(struct perf_sample *sample, const struct perf_record *record,
		       const struct perf_event_attr *event);

/* Each CPU has its own ring buffer, so records must be sorted before they are applied. */
struct record_position {
	uint64_t time;
	size_t offset;
};
typedef VECTOR(struct record_position) record_position_vector;

void record_positions_sort(record_position_vector *positions);
