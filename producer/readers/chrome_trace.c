/*
 * Chrome traces. A Profile event and the ProfileChunk events with its id are one .cpuprofile. Older
 * versions of Chrome write a whole one in a CpuProfile event.
 */
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "producer/readers/devtools.h"
#include "producer/readers/input_format.h"
#include "producer/readers/trace_samples.h"

/* In the order in which a profile's events are read. */
enum event_kind {
	PROFILE_START,
	PROFILE_CHUNK,
	WHOLE_PROFILE,
	JS_SAMPLE,
	OTHER_EVENT,
};

struct event {
	int64_t pid, tid, time;
	uint32_t id; /* a string id; unique only within a process */
	enum event_kind kind;
	json_mark_t arguments;
};

/* The consecutive events of one profile. The first has its thread and its start time. */
struct event_group {
	const struct event *first, *end;
};

struct trace {
	struct reader *reader;
	VECTOR(struct event) events;
	VECTOR(struct event_group) groups;
	json_mark_t stack_frames, samples;
	bool has_js_samples;
	int64_t start_nanos, end_nanos;
	uint32_t written_node_count;

	/* How far the profiles read so far have sampled the current thread. */
	bool has_covered_range;
	int64_t covered_until;
	uint64_t duplicate_count;
};

static enum event_kind get_event_kind(text_t token)
{
	if (TEXT_IS(token, "\"ProfileChunk\""))
		return PROFILE_CHUNK;
	if (TEXT_IS(token, "\"Profile\""))
		return PROFILE_START;
	if (TEXT_IS(token, "\"CpuProfile\""))
		return WHOLE_PROFILE;
	return TEXT_IS(token, "\"JSSample\"") ? JS_SAMPLE : OTHER_EVENT;
}

static void read_event(struct trace *trace)
{
	struct json *json = &trace->reader->json;
	struct event event = { .kind = OTHER_EVENT };
	text_t id = TEXT(""), time = TEXT("0");
	for (bool is_object = json_is(json, '{') && json_enter_object(json);
	     is_object && json_next(json);) {
		if (JSON_KEY(json, "name"))
			event.kind = get_event_kind(json->token);
		else if (JSON_KEY(json, "args"))
			event.arguments = json_get_mark(json);
		else if (JSON_KEY(json, "pid") || JSON_KEY(json, "tid"))
			json_is_integer(json, JSON_KEY(json, "pid") ? &event.pid : &event.tid);
		else if (JSON_KEY(json, "id") || JSON_KEY(json, "ts"))
			*(JSON_KEY(json, "id") ? &id : &time) = json->token;
	}
	trace->has_js_samples |= event.kind == JS_SAMPLE;
	if (event.kind > WHOLE_PROFILE || !event.arguments)
		return;
	json->token = time;
	event.time = json_read_scaled(json, MICROSECOND);
	event.id = reader_intern(trace->reader, id);
	vector_push(&trace->events, event);
}

static int read_top_level(struct trace *trace)
{
	struct json *json = &trace->reader->json;
	if (json_is(json, '[')) {
		FOR_EACH_ELEMENT(json)
			read_event(trace);
		return json_finish(json);
	}
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "traceEvents")) {
			FOR_EACH_ELEMENT(json)
				read_event(trace);
		} else if (JSON_KEY(json, "stackFrames") && json_is(json, '{')) {
			trace->stack_frames = json_get_mark(json);
		} else if (JSON_KEY(json, "samples") && json_is(json, '[')) {
			trace->samples = json_get_mark(json);
		}
	}
	return json_finish(json);
}

static void read_event_data(struct devtools *profile, const struct event *event)
{
	struct json *json = &profile->reader->json;
	json_seek(json, event->arguments);
	FOR_EACH_MEMBER(json) {
		if (!JSON_KEY(json, "data"))
			continue;
		FOR_EACH_MEMBER(json) {
			if (JSON_KEY(json, "startTime"))
				profile->samples.start_nanos = json_read_scaled(json, MICROSECOND);
			else if (JSON_KEY(json, "cpuProfile"))
				devtools_read_object(profile);
			else
				devtools_read_member(profile);
		}
	}
}

/* A CpuProfile event is dated by its end, so this dates it by its start like a Profile event. */
static void move_to_start_time(struct trace *trace, struct event *event)
{
	struct devtools profile;
	if (!devtools_init(&profile, trace->reader)) {
		profile.samples.start_nanos = event->time;
		read_event_data(&profile, event);
		event->time = profile.samples.start_nanos;
		trace->end_nanos = MAX(trace->end_nanos, profile.samples.end_nanos);
	}
	devtools_free(&profile);
}

static int compare_integers(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int compare_by_profile(const void *left, const void *right)
{
	const struct event *a = left, *b = right;
	int order = compare_integers(a->pid, b->pid);
	order = order ? order : compare_integers(a->id, b->id);
	order = order ? order : compare_integers(a->kind, b->kind);
	order = order ? order : compare_integers(a->time, b->time);
	return order ? order : compare_integers(a->arguments - b->arguments, 0);
}

static int compare_by_thread(const void *left, const void *right)
{
	const struct event *a = ((const struct event_group *)left)->first,
			   *b = ((const struct event_group *)right)->first;
	int order = compare_integers(a->pid, b->pid);
	order = order ? order : compare_integers(a->tid, b->tid);
	order = order ? order : compare_integers(a->time, b->time);
	return order ? order : compare_integers(a - b, 0);
}

static void group_events(struct trace *trace)
{
	trace->start_nanos = INT64_MAX;
	VECTOR_FOR_EACH(event, &trace->events) {
		trace->end_nanos = MAX(trace->end_nanos, event->time);
		if (event->kind == WHOLE_PROFILE)
			move_to_start_time(trace, event);
		trace->start_nanos = MAX(MIN(trace->start_nanos, event->time), 0);
	}
	qsort(trace->events.items, vector_get_count(&trace->events), sizeof(struct event),
	      compare_by_profile);

	const struct event *end = vector_get_end(&trace->events);
	for (const struct event *first = trace->events.items, *event = first; first < end;
	     first = event) {
		do
			event++;
		while (event < end && event->kind != WHOLE_PROFILE && event->pid == first->pid &&
		       event->id == first->id);
		vector_push(&trace->groups, (struct event_group){ first, event });
	}
	if (trace->groups.items)
		qsort(trace->groups.items, vector_get_count(&trace->groups),
		      sizeof(struct event_group), compare_by_thread);
}

/* All threads' samples are dated from the start of the trace. */
static void align_to_trace(const struct trace *trace, struct devtools_samples *samples)
{
	int64_t *first_delta = samples->times.items, offset;
	if (samples->are_times_deltas && !vector_is_empty(&samples->times) &&
	    !ckd_sub(&offset, samples->start_nanos, trace->start_nanos) &&
	    !ckd_add(first_delta, *first_delta, offset))
		samples->start_nanos = trace->start_nanos;
	samples->end_nanos = MAX(trace->end_nanos, samples->start_nanos);
}

static int write_profile(struct trace *trace, struct devtools *profile, const struct event *first)
{
	struct devtools_samples *samples = &profile->samples;
	align_to_trace(trace, samples);
	samples->labels = write_thread_labels(trace->reader, first->pid, first->tid);
	samples->has_covered_range = trace->has_covered_range;
	samples->covered_until = trace->covered_until;
	profile->tree.written_node_count = trace->written_node_count;
	int err = devtools_write(profile);
	trace->written_node_count = profile->tree.written_node_count;
	trace->has_covered_range = samples->has_covered_range;
	trace->covered_until = samples->covered_until;
	trace->duplicate_count += samples->duplicate_count;
	return err;
}

static int read_group(struct trace *trace, const struct event_group *group)
{
	struct reader *reader = trace->reader;
	struct devtools profile;
	int err = devtools_init(&profile, reader);
	profile.samples.start_nanos = group->first->time;
	for (const struct event *event = group->first; !err && event < group->end; event++) {
		read_event_data(&profile, event);
		err = reader->result.error.code;
	}
	if (!err && get_node_count(reader))
		err = write_profile(trace, &profile, group->first);
	else
		reader->result.unreadable += vector_get_count(&profile.samples.keys);
	devtools_free(&profile);
	return err;
}

/* Chunks are written by the profiler's own thread, so only a start identifies the sampled one. */
static bool is_same_thread(const struct event *a, const struct event *b)
{
	return a->pid == b->pid && a->tid && a->tid == b->tid && a->kind != PROFILE_CHUNK &&
	       b->kind != PROFILE_CHUNK;
}

/* Where two profilers sampled a thread at the same time, the one that started first counts. */
static int read_groups(struct trace *trace)
{
	struct read_result *result = &trace->reader->result;
	group_events(trace);
	VECTOR_FOR_EACH(group, &trace->groups) {
		if (group == trace->groups.items || !is_same_thread(group[-1].first, group->first))
			trace->has_covered_range = false;
		if (result->error.code || read_group(trace, group))
			break;
	}
	if (trace->duplicate_count)
		snprintf(
			result->warning, sizeof(result->warning),
			"left out %llu sample%s that a second profiler took of the same thread and time",
			(unsigned long long)trace->duplicate_count,
			get_plural_suffix(trace->duplicate_count));
	return result->error.code;
}

static int read_trace(struct trace *trace)
{
	struct error *error = &trace->reader->result.error;
	int err = read_top_level(trace);
	if (!err && !vector_is_empty(&trace->events))
		err = read_groups(trace);
	if (err || trace->written_node_count)
		return err;
	if (trace->stack_frames && trace->samples)
		return read_trace_samples(trace->reader, trace->stack_frames, trace->samples);
	if (trace->has_js_samples)
		return error_set(
			error, ENOTSUP,
			"traces with JSSample events, from early versions of Chrome, are not supported");
	return error_set(
		error, NOT_A_PROFILE,
		"not a profile: the trace has no ProfileChunk or CpuProfile event with nodes and no \"samples\", so no JavaScript was sampled");
}

static int read_chrome_trace(struct reader *reader)
{
	struct trace trace = { reader };
	int err = read_trace(&trace);
	reader_free_vector(reader, &trace.events);
	reader_free_vector(reader, &trace.groups);
	return err;
}

const struct input_format chrome_trace_format = {
	.name = "chrome_trace",
	.description = "a Chrome trace",
	.signatures = { { "traceEvents", '[' }, { "stackFrames", '{' }, { "", '[' } },
	.read = read_chrome_trace,
};
