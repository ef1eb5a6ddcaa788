/* The events of a perf recording, and the sample types that they become. */
#pragma once

#include "producer/readers/stack_table.h"

/* An event's index is its series in the stack table. */
struct perf_event {
	uint32_t name; /* string id */
	uint32_t series;
	bool has_period;
	uint64_t sample_count;
	sum_t total;
};

struct perf_events {
	struct stack_table *table;
	VECTOR(struct perf_event) list;
	struct blob_set names; /* the id of a name is its event's index + 1 */
	uint32_t last_index;
};

/* Call perf_events_free() even if this fails. */
[[nodiscard]] int perf_events_init(struct perf_events *events, struct stack_table *table);
void perf_events_free(struct perf_events *events);

/* Adds the event if it is new. Returns nullptr after an error. Valid until the next call. */
struct perf_event *perf_events_get(struct perf_events *events, text_t name);

/*
 * Writes the sample types. Bit i of `masks[event]` says that the event contributes to type i.
 * Returns the number of types, or 0 if there is no event or memory ran out.
 */
uint32_t perf_events_write_types(struct perf_events *events, u32_vector *masks);

/* Writes the sample types, and then the samples of the stack table. */
void perf_events_write(struct perf_events *events);
