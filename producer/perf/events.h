/*
 * The kernel's events and ring buffers. Each CPU has one ring for samples and one for the records
 * that describe processes, so a burst of samples cannot displace those.
 */
#pragma once

#include "base/error.h"
#include "producer/perf/recorder_options.h"
#include "producer/perf/records.h"

typedef VECTOR(int) int_vector;

struct event_ring {
	int fd;
	struct perf_event_mmap_page *page; /* nullptr for an offline CPU */
	uint64_t position;		   /* of the next record to read */
};

struct event_set {
	struct perf_event_attr sampling, tracking;
	VECTOR(struct event_ring) rings; /* for each CPU, tracking and then sampling */
	int_vector sampling_fds, tracking_fds;

	/* Records that are copied out of the rings and not yet applied. */
	struct buffer queue;
	record_position_vector positions;
	uint64_t reported_lost_count;
	bool has_lost_tracking; /* the caller clears it */
};

/* `events` starts zeroed, and must be closed even after a failure. */
[[nodiscard]] int event_set_open(struct event_set *events, const struct recorder_options *options,
				 struct error *error);
void event_set_close(struct event_set *events);

void event_set_enable_sampling(struct event_set *events, bool is_enabled);

/* Moves the rings' records to the queue, to be applied later. Returns false if the queue is full.
 */
bool event_set_read_rings(struct event_set *events);

/* Reads the rings, and passes the records before this moment, which it returns, to `apply` in
 * order. */
int64_t event_set_drain(struct event_set *events,
			void (*apply)(void *user, const struct perf_record *record, uint64_t time),
			void *user);

/* The number of samples that found their ring full. */
uint64_t event_set_get_lost_count(const struct event_set *events);
