/* Raw V8 profiles as JSON: the trees that @datadog/pprof and stackpipe's own binding return. */
#include <stdckdint.h>

#include "producer/readers/input_format.h"
#include "producer/readers/json_tree.h"

/* Most nodes are in the script of the previous node, and a comparison is faster than a hash. */
static uint32_t read_script_name(struct reader *reader, uint32_t node)
{
	uint32_t previous = get_node(reader, node - (node > 0))->script;
	text_t name = json_read_string(&reader->json);
	return text_equal(name, reader_get_string(reader, previous))
		       ? previous
		       : intern_checked_string(reader, name);
}

ALWAYS_INLINE void read_position_member(struct reader *reader, uint32_t id)
{
	struct json *json = &reader->json;
	struct stackpipe_node *node = get_node(reader, id);
	if (JSON_KEY(json, "name"))
		node->name = read_string(reader);
	else if (JSON_KEY(json, "scriptName"))
		node->script = read_script_name(reader, id);
	else if (JSON_KEY(json, "scriptId"))
		node->script_id = read_script_id(reader);
	else if (JSON_KEY(json, "lineNumber"))
		node->line = read_position(json, 0);
	else if (JSON_KEY(json, "columnNumber"))
		node->column = read_position(json, 0);
}

/* Reads a node's first members, as far as they are in the order that the profilers write. */
static void read_leading_members(void *user_data, uint32_t node)
{
	struct reader *reader = user_data;
	struct json *json = &reader->json;
	if (JSON_NEXT_IF_KEY(json, "name"))
		read_position_member(reader, node);
	if (JSON_NEXT_IF_KEY(json, "scriptName"))
		read_position_member(reader, node);
	if (JSON_NEXT_IF_KEY(json, "scriptId"))
		read_position_member(reader, node);
	if (JSON_NEXT_IF_KEY(json, "lineNumber"))
		read_position_member(reader, node);
	if (JSON_NEXT_IF_KEY(json, "columnNumber"))
		read_position_member(reader, node);
}

static int64_t read_nonnegative(struct json *json)
{
	return json_read_integer(json, 0, INT64_MAX);
}

static int64_t read_micros(struct json *json)
{
	int64_t nanos = json_read_scaled(json, MICROSECOND);
	if (nanos < 0)
		json_set_error(json, EINVAL, "\"%.*s\" is negative", TEXT_ARGS(json->key));
	return nanos;
}

static uint32_t read_labels(struct reader *reader)
{
	struct json *json = &reader->json;
	struct stackpipe_label labels[STACKPIPE_MAX_LABELS];
	size_t count = 0;
	/* A program may have set any value as its context. */
	if (!json_is(json, '{'))
		return 0;

	FOR_EACH_MEMBER(json) {
		struct stackpipe_label label = { .kind = STACKPIPE_LABEL_NUMBER };
		if (json_is(json, '"'))
			label = (struct stackpipe_label){ .text = read_string(reader) };
		else if (!json_is_integer(json, &label.number))
			continue;
		label.key = reader_intern(reader, json->key);
		if (count < ARRAY_SIZE(labels))
			labels[count++] = label;
		else
			json_set_error(json, E2BIG,
				       "a context has more labels than the limit of %d",
				       STACKPIPE_MAX_LABELS);
	}
	return stackpipe_add_labels(reader->writer, labels, count);
}

static void read_context(struct reader *reader, uint32_t node)
{
	struct json *json = &reader->json;
	struct stackpipe_context context = { .node = node };
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "timestamp"))
			context.timestamp_nanos = read_micros(json);
		else if (JSON_KEY(json, "cpuTime"))
			context.cpu_nanos = read_nonnegative(json);
		else if (JSON_KEY(json, "context"))
			context.labels = read_labels(reader);
	}
	stackpipe_add_contexts(reader->writer, &context, 1);
}

static void read_time_member(void *user_data, uint32_t node)
{
	struct reader *reader = user_data;
	struct json *json = &reader->json;
	if (JSON_KEY(json, "hitCount")) {
		get_node(reader, node)->hits = read_nonnegative(json);
	} else if (JSON_KEY(json, "contexts")) {
		FOR_EACH_ELEMENT(json)
			read_context(reader, node);
	} else {
		read_position_member(reader, node);
	}
}

static int write_nodes(struct reader *reader)
{
	int err = json_finish(&reader->json);
	if (!err)
		stackpipe_add_nodes(reader->writer, get_node(reader, 0), get_node_count(reader));
	return err;
}

static int read_raw_time(struct reader *reader)
{
	struct json *json = &reader->json;
	struct stackpipe_info *info = &reader->info;
	int64_t start = 0, end = 0, epoch_offset = 0;
	bool has_offset = false;

	info->kind = STACKPIPE_TIME;
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "topDownRoot")) {
			read_nested_tree(reader, read_leading_members, read_time_member, reader);
		} else if (JSON_KEY(json, "startTime")) {
			start = read_micros(json);
		} else if (JSON_KEY(json, "endTime")) {
			end = read_micros(json);
		} else if (JSON_KEY(json, "epochOffset")) {
			epoch_offset = json_read_scaled(json, MICROSECOND);
			has_offset = !json_is(json, 'n');
		} else if (JSON_KEY(json, "intervalMicros")) {
			info->interval = read_micros(json);
		} else if (JSON_KEY(json, "hasCpuTime")) {
			info->flags = json_read_bool(json) ? STACKPIPE_HAS_CPU_TIME : 0;
		} else if (JSON_KEY(json, "nonJSThreadsCpuTime")) {
			/* This is the difference of two clocks, and can be slightly negative. */
			int64_t nanos = json_read_scaled(json, 1);
			info->non_js_cpu_nanos = MAX(nanos, 0);
		}
	}

	info->duration_nanos = end - start;
	if (end < start)
		return error_set(json->error, EINVAL,
				 "\"endTime\" is missing, or before \"startTime\"");
	if (has_offset &&
	    (ckd_add(&info->start_time_nanos, start, epoch_offset) || info->start_time_nanos < 0))
		return error_set(json->error, EOVERFLOW,
				 "\"startTime\" plus \"epochOffset\" is not between 1970 and 2262");
	return write_nodes(reader);
}

static void read_allocation(struct reader *reader, uint32_t node)
{
	static const char *const keys[] = { "count",	       "sizeBytes",    "inuseObjects",
					    "inuseSpaceBytes", "allocObjects", "allocSpaceBytes" };
	/* Sets of `keys`. */
	constexpr unsigned COUNTED = 0b000011;
	constexpr unsigned STATISTICS = 0b111100;

	struct json *json = &reader->json;
	int64_t values[ARRAY_SIZE(keys)] = {};
	unsigned seen_keys = 0;
	FOR_EACH_MEMBER(json) {
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
			if (text_equal(json->key, text_from_string(keys[i]))) {
				values[i] = read_nonnegative(json);
				seen_keys |= 1u << i;
				break;
			}
		}
	}

	uint32_t kind =
		(seen_keys & STATISTICS) == STATISTICS ? STACKPIPE_HEAP_STATS : STACKPIPE_HEAP;
	struct stackpipe_allocation entry = { node, values[2], values[3], values[4], values[5] };
	if (kind == STACKPIPE_HEAP) {
		entry.inuse_objects = values[0];
		if (seen_keys != COUNTED)
			json_set_error(
				json, EINVAL,
				"an allocation needs count and sizeBytes, or all four statistics");
		if (ckd_mul(&entry.inuse_bytes, values[0], values[1]))
			json_set_error(json, EOVERFLOW,
				       "count times sizeBytes does not fit in 64 bits");
	}
	if (reader->info.kind && reader->info.kind != kind)
		json_set_error(json, EINVAL, "some allocations have statistics and others do not");
	reader->info.kind = kind;
	stackpipe_add_allocations(reader->writer, &entry, 1);
}

static void read_heap_member(void *user_data, uint32_t node)
{
	struct reader *reader = user_data;
	struct json *json = &reader->json;
	if (JSON_KEY(json, "allocations")) {
		FOR_EACH_ELEMENT(json)
			read_allocation(reader, node);
	} else if (!node && JSON_KEY(json, "intervalBytes")) {
		reader->info.interval = read_nonnegative(json);
	} else if (JSON_KEY(json, "hitCount")) {
		json_set_error(
			json, EINVAL,
			"a time profile's tree belongs in \"topDownRoot\", beside its start and end");
	} else {
		read_position_member(reader, node);
	}
}

static int read_raw_heap(struct reader *reader)
{
	read_nested_tree(reader, read_leading_members, read_heap_member, reader);
	if (!reader->info.kind)
		reader->info.kind = STACKPIPE_HEAP;
	return write_nodes(reader);
}

const struct input_format raw_time_format = {
	.name = "raw_time",
	.description = "raw V8 JSON",
	.signatures = { { "topDownRoot", '{' } },
	.read = read_raw_time,
};

const struct input_format raw_heap_format = {
	.name = "raw_heap",
	.signatures = { { "allocations", '[' }, { "scriptName", '"' } },
	.read = read_raw_heap,
};
