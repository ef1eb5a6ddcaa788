/* The statistics of each export destination, in the three formats of stats.h. */
#pragma once

#include "base/json_writer.h"
#include "base/vector.h"
#include "supervisor/exports.h"

typedef VECTOR(const struct route *) route_vector;

const char *route_get_state_name(const struct route *route);
bool route_is_failing(const struct route *route);

/* `wall_time` is the current time, in nanoseconds since the epoch. */
double route_get_backlog_age(const struct route *route, int64_t wall_time);
void destinations_write_text(const route_vector *routes, struct buffer *text, int64_t wall_time);
void destinations_write_json(const route_vector *routes, struct json_writer *json,
			     int64_t wall_time);
void destinations_write_metrics(const route_vector *routes, struct buffer *text, int64_t wall_time);

/* `string` may be nullptr. It is repaired, since an error that quotes input need not be UTF-8. */
void stats_write_json_message(struct json_writer *json, const char *key, const char *string);
