/*
 * Identifies a spooled profile that ends the exporter whenever it is processed. The record is in
 * shared memory that the supervisor keeps, so each exporter process inherits its predecessor's.
 */
#pragma once

#include <limits.h>

#include "base/util.h"

/* Enough that a kill with another cause is unlikely to hit one profile so often in a row. */
static constexpr uint32_t MAX_EXPORTER_CRASHES = 6;

struct crash_record {
	char current[NAME_MAX + 1]; /* the profile being processed, or "" */
	char suspect[NAME_MAX + 1];
	uint32_t crash_count; /* consecutive, of `suspect` */
};

/* Returns a record that forked processes share, or nullptr. */
struct crash_record *crash_record_new();
void crash_record_free(struct crash_record *record);

/* Call when a process starts. Counts the profile that its predecessor was processing, if any. */
void crash_record_count_exit(struct crash_record *record);

/* Returns false, and begins nothing, if `name` has reached MAX_EXPORTER_CRASHES. */
bool crash_record_begin(struct crash_record *record, const char *name);

/* The current profile did not end the process. */
void crash_record_end(struct crash_record *record);
