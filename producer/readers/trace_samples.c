#include "producer/readers/trace_samples.h"

#include <stdlib.h>

#include "producer/readers/devtools_samples.h"
#include "producer/readers/scanning.h"

/* Negative, so that no frame has them. */
static constexpr int64_t ROOT_ID = -1;
static constexpr int64_t IDLE_ID = -2;

struct trace_sample {
	int64_t pid, tid, time;
	uint32_t key, index;
};

struct trace {
	struct reader *reader;
	struct devtools_tree tree;
	VECTOR(struct trace_sample) samples;
	uint32_t hermes_root_key; /* of the frame "[root]", or 0 */
	int64_t start_nanos, end_nanos;
};

/* Hermes names a frame "name(url:line:column)", with the position that is executing. */
static void read_name(struct trace *trace, struct stackpipe_node *node)
{
	struct reader *reader = trace->reader;
	text_t name = json_read_string(&reader->json), function = name, url;
	uint32_t line, column;
	if (cut_parenthesized(&function, &url) && remove_position(&url, &column) &&
	    remove_position(&url, &line)) {
		name = function;
		node->script = reader_intern(reader, url);
		node->line = node->line ? node->line : line;
		node->column = node->column ? node->column : column;
	}
	node->name = reader_intern(reader, name);
}

static void read_frame(struct trace *trace)
{
	struct reader *reader = trace->reader;
	struct json *json = &reader->json;
	int64_t id = parse_decimal(json->key);
	if (id < 0)
		json_set_error(json, ENOTSUP, "the stack frame id \"%.*s\" is not a number",
			       TEXT_ARGS(json->key));
	uint32_t index = get_node_count(reader);
	struct node_keys keys = { devtools_tree_intern_id(&trace->tree, id) };
	if (!enter_node(reader, NO_NODE))
		return;

	/* Like V8's, a node has the position of its function where the file gives that. */
	struct stackpipe_node *node = get_node(reader, index);
	while (json_next(json)) {
		if (JSON_KEY(json, "name"))
			read_name(trace, node);
		else if (JSON_KEY(json, "parent"))
			keys.parent = devtools_tree_read_key(&trace->tree);
		else if (JSON_KEY(json, "funcLine"))
			node->line = read_position(json, 0);
		else if (JSON_KEY(json, "funcColumn"))
			node->column = read_position(json, 0);
	}
	if (!keys.parent && TEXT_IS(reader_get_string(reader, node->name), "[root]")) {
		node->name = reader_intern(reader, TEXT("(root)"));
		trace->hermes_root_key = keys.own;
	}
	devtools_tree_set_keys(&trace->tree, index, keys);
}

static void add_synthetic_node(struct trace *trace, int64_t id, text_t name)
{
	struct reader *reader = trace->reader;
	devtools_tree_set_keys(&trace->tree, get_node_count(reader),
			       (struct node_keys){ devtools_tree_intern_id(&trace->tree, id) });
	if (!vector_push(&reader->nodes,
			 (struct stackpipe_node){ NO_NODE, reader_intern(reader, name) }))
		reader_set_no_memory(reader);
}

static void read_sample(struct trace *trace)
{
	struct json *json = &trace->reader->json;
	struct trace_sample sample = { .index = vector_get_count(&trace->samples) };
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "sf"))
			sample.key = devtools_tree_read_key(&trace->tree);
		else if (JSON_KEY(json, "ts"))
			sample.time = json_read_scaled(json, MICROSECOND);
		else if (JSON_KEY(json, "pid"))
			json_is_integer(json, &sample.pid);
		else if (JSON_KEY(json, "tid"))
			json_is_integer(json, &sample.tid);
		else if (JSON_KEY(json, "weight") && json_read_scaled(json, 1000) != 1000)
			json_set_error(json, ENOTSUP,
				       "a sample \"weight\" other than 1 is not supported");
	}
	/* Hermes attributes a sample to its root when no JavaScript is running. */
	if (sample.key && sample.key == trace->hermes_root_key)
		sample.key = devtools_tree_intern_id(&trace->tree, IDLE_ID);
	trace->start_nanos = MAX(MIN(trace->start_nanos, sample.time), 0);
	trace->end_nanos = MAX(trace->end_nanos, sample.time);
	vector_push(&trace->samples, sample);
}

static int compare_by_thread(const void *left, const void *right)
{
	const struct trace_sample *a = left, *b = right;
	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

/* Writes the samples of the thread at `*cursor`, and advances it to the next thread. */
static int write_thread(struct trace *trace, const struct trace_sample **cursor)
{
	const struct trace_sample *first = *cursor, *sample = first;
	struct devtools_samples thread = {
		.start_nanos = trace->start_nanos,
		.end_nanos = trace->end_nanos,
		.labels = write_thread_labels(trace->reader, first->pid, first->tid),
	};
	for (; sample < vector_get_end(&trace->samples) && sample->pid == first->pid &&
	       sample->tid == first->tid;
	     sample++) {
		vector_push(&thread.keys, sample->key);
		vector_push(&thread.times, sample->time);
	}
	*cursor = sample;
	int err = devtools_samples_write(&thread, &trace->tree);
	devtools_samples_free(&thread, trace->reader);
	return err;
}

static int read_and_write(struct trace *trace, json_mark_t stack_frames, json_mark_t samples)
{
	struct json *json = &trace->reader->json;
	json_seek(json, stack_frames);
	FOR_EACH_MEMBER(json)
		read_frame(trace);
	/* Nodes with no parent become children of the root. */
	add_synthetic_node(trace, IDLE_ID, TEXT("(idle)"));
	if (!trace->hermes_root_key)
		add_synthetic_node(trace, ROOT_ID, TEXT("(root)"));
	json_seek(json, samples);
	FOR_EACH_ELEMENT(json)
		read_sample(trace);

	int err = json->error->code ? json->error->code : devtools_tree_link(&trace->tree);
	const struct trace_sample *cursor = trace->samples.items;
	if (cursor)
		qsort(trace->samples.items, vector_get_count(&trace->samples), sizeof(*cursor),
		      compare_by_thread);
	while (!err && cursor && cursor < vector_get_end(&trace->samples))
		err = write_thread(trace, &cursor);
	if (!err)
		devtools_tree_write(&trace->tree);
	return err;
}

int read_trace_samples(struct reader *reader, json_mark_t stack_frames, json_mark_t samples)
{
	struct trace trace = { reader, .start_nanos = INT64_MAX };
	reader->info.kind = STACKPIPE_TIME;
	int err = devtools_tree_init(&trace.tree, reader);
	if (!err)
		err = read_and_write(&trace, stack_frames, samples);
	devtools_tree_free(&trace.tree);
	reader_free_vector(reader, &trace.samples);
	return err ? err : reader->result.error.code;
}
