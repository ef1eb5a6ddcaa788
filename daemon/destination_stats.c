#include "daemon/destination_stats.h"

#include <inttypes.h>

static const char *const state_names[] = {
	[EXPORTER_SENDING] = "sending",
	[EXPORTER_BACKING_OFF] = "backing_off",
	[EXPORTER_IDLE] = "idle",
	[EXPORTER_STOPPED] = "stopped",
};

/* In seconds, to the millisecond. A `time` of 0 has the age 0. */
static double get_age(int64_t time, int64_t wall_time)
{
	int64_t milliseconds = time ? MAX(wall_time - time, 0) / MILLISECOND : 0;
	return (double)milliseconds / 1e3;
}

static double get_backlog(const struct route *route, int64_t)
{
	return (double)route->status.backlog_count;
}

double route_get_backlog_age(const struct route *route, int64_t wall_time)
{
	return get_age(route->status.oldest_spooled_at, wall_time);
}

const char *route_get_state_name(const struct route *route)
{
	return state_names[route->status.state];
}

bool route_is_failing(const struct route *route)
{
	return route->status.state == EXPORTER_BACKING_OFF ||
	       route->status.state == EXPORTER_STOPPED;
}

static double get_failing(const struct route *route, int64_t)
{
	return route_is_failing(route);
}

void destinations_write_text(const route_vector *routes, struct buffer *text, int64_t wall_time)
{
	VECTOR_FOR_EACH(item, routes) {
		const struct route *route = *item;
		buffer_puts(text, "destination ");
		append_printable(text, text_from_string(route->setup.destination.name));
		if (route->tenant)
			buffer_printf(text, " of the tenant %s", route->tenant);
		buffer_printf(text, ": %s, backlog %" PRIu64 ", oldest %.0f s\n",
			      route_get_state_name(route), route->status.backlog_count,
			      route_get_backlog_age(route, wall_time));
		if (!*route->last_error)
			continue;
		buffer_printf(text, "  last error, %.0f s ago: ",
			      get_age(route->last_error_at, wall_time));
		append_printable(text, text_from_string(route->last_error));
		buffer_puts(text, "\n");
	}
}

void stats_write_json_message(struct json_writer *json, const char *key, const char *string)
{
	if (!string) {
		json_write_null(json, key);
		return;
	}
	struct buffer repaired = {};
	utf8_repair(&repaired, text_from_string(string));
	json_write_text(json, key, buffer_get_text(&repaired));
	json->out->failed |= repaired.failed;
	buffer_free(&repaired);
}

static void write_route_json(struct json_writer *json, const struct route *route, int64_t wall_time)
{
	json_begin_object(json, nullptr);
	stats_write_json_message(json, "name", route->setup.destination.name);
	json_write_string(json, "spool", route->id);
	if (route->tenant)
		json_write_string(json, "tenant", route->tenant);
	else
		json_write_null(json, "tenant");
	json_write_string(json, "state", route_get_state_name(route));
	json_write_integer(json, "backlog", (int64_t)route->status.backlog_count);
	json_write_double(json, "backlog_age_seconds", route_get_backlog_age(route, wall_time));
	if (*route->last_error) {
		stats_write_json_message(json, "last_error", route->last_error);
		json_write_double(json, "last_error_age_seconds",
				  get_age(route->last_error_at, wall_time));
	} else {
		json_write_null(json, "last_error");
		json_write_null(json, "last_error_age_seconds");
	}
	json_end_object(json);
}

void destinations_write_json(const route_vector *routes, struct json_writer *json,
			     int64_t wall_time)
{
	json_break_line(json);
	json_begin_array(json, "destinations");
	VECTOR_FOR_EACH(route, routes) {
		json_break_line(json);
		write_route_json(json, *route, wall_time);
	}
	json_end_array(json);
}

/* `url` is percent-encoded where a label's syntax or UTF-8 would need an escape. */
static void append_url_label(struct buffer *text, const char *url)
{
	for (; *url; url++) {
		uint8_t byte = (uint8_t)*url;
		bool is_safe = byte > ' ' && byte < 0x7f && byte != '"' && byte != '\\';
		buffer_printf(text, is_safe ? "%c" : "%%%02X", byte);
	}
}

void destinations_write_metrics(const route_vector *routes, struct buffer *text, int64_t wall_time)
{
	static const struct gauge {
		const char *name, *help;
		double (*get_value)(const struct route *route, int64_t wall_time);
	} gauges[] = {
		{ "stackpipe_destination_backlog", "Profiles in the spool", get_backlog },
		{ "stackpipe_destination_backlog_age_seconds",
		  "Time since the oldest of them was spooled", route_get_backlog_age },
		{ "stackpipe_destination_failing", "1 while the exporter is backing off or stopped",
		  get_failing },
	};
	for (const struct gauge *gauge = gauges; gauge < gauges + ARRAY_SIZE(gauges); gauge++) {
		buffer_printf(text, "# HELP %s %s.\n# TYPE %s gauge\n", gauge->name, gauge->help,
			      gauge->name);
		VECTOR_FOR_EACH(item, routes) {
			const struct route *route = *item;
			buffer_printf(text, "%s{destination=\"", gauge->name);
			append_url_label(text, route->setup.destination.name);
			buffer_printf(text, "\",spool=\"%s\",tenant=\"%s\"} %.15g\n", route->id,
				      route->tenant ? route->tenant : "",
				      gauge->get_value(route, wall_time));
		}
	}
}
