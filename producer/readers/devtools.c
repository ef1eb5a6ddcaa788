#include "producer/readers/devtools.h"

#include "producer/readers/input_format.h"

int devtools_init(struct devtools *profile, struct reader *reader)
{
	*profile = (struct devtools){ reader };
	return devtools_tree_init(&profile->tree, reader);
}

void devtools_free(struct devtools *profile)
{
	devtools_tree_free(&profile->tree);
	devtools_samples_free(&profile->samples, profile->reader);
	reader_free_vector(profile->reader, &profile->line_hits);
}

/* Lines and columns are read as 0-based. See fix_one_based_positions(). */
static void read_frame_member(struct devtools *profile, uint32_t index)
{
	struct reader *reader = profile->reader;
	struct json *json = &reader->json;
	struct stackpipe_node *node = get_node(reader, index);
	if (JSON_KEY(json, "functionName")) {
		node->name = read_string(reader);
		profile->has_call_frames = true;
	} else if (JSON_KEY(json, "url")) {
		node->script = read_string(reader);
	} else if (JSON_KEY(json, "scriptId")) {
		node->script_id = read_script_id(reader);
	} else if (JSON_KEY(json, "lineNumber")) {
		node->line = read_position(json, 1);
	} else if (JSON_KEY(json, "columnNumber")) {
		node->column = read_position(json, 1);
	}
}

/* Unlike the positions of call frames, these are always 1-based. */
static void read_position_ticks(struct devtools *profile, uint32_t node)
{
	struct json *json = &profile->reader->json;
	FOR_EACH_ELEMENT(json) {
		struct stackpipe_line_hits row = { .node = node };
		FOR_EACH_MEMBER(json) {
			if (JSON_KEY(json, "line"))
				row.line = read_position(json, 0);
			else if (JSON_KEY(json, "ticks"))
				row.hits = json_read_integer(json, 0, INT64_MAX);
		}
		vector_push(&profile->line_hits, row);
	}
}

static void read_node_member(void *context, uint32_t node)
{
	struct devtools *profile = context;
	struct reader *reader = profile->reader;
	struct json *json = &reader->json;
	if (JSON_KEY(json, "callFrame")) {
		FOR_EACH_MEMBER(json)
			read_frame_member(profile, node);
	} else if (JSON_KEY(json, "id")) {
		struct node_keys keys = { .own = devtools_tree_read_key(&profile->tree) };
		devtools_tree_set_keys(&profile->tree, node, keys);
	} else if (JSON_KEY(json, "hitCount")) {
		get_node(reader, node)->hits = json_read_integer(json, 0, INT64_MAX);
	} else if (reader->reads_line_hits && JSON_KEY(json, "positionTicks")) {
		read_position_ticks(profile, node);
	} else if (JSON_KEY(json, "selfSize")) {
		struct stackpipe_allocation entry = {
			.node = node, .inuse_bytes = json_read_integer(json, 0, INT64_MAX)
		};
		profile->is_heap = true;
		if (entry.inuse_bytes)
			stackpipe_add_allocations(reader->writer, &entry, 1);
	} else {
		read_frame_member(profile, node);
	}
}

static void read_flat_node(struct devtools *profile)
{
	struct reader *reader = profile->reader;
	struct devtools_tree *tree = &profile->tree;
	struct json *json = &reader->json;
	uint32_t node = get_node_count(reader);
	if (!node && !json_is(json, '{'))
		json_set_error(json, NOT_A_PROFILE, "not a profile: its \"nodes\" are not objects");
	if (!enter_node(reader, NO_NODE))
		return;

	while (json_next(json)) {
		if (JSON_KEY(json, "children")) {
			FOR_EACH_ELEMENT(json)
				vector_push(
					&tree->edges,
					(struct child_edge){ node, devtools_tree_read_key(tree) });
		} else if (JSON_KEY(json, "parent")) {
			struct node_keys keys = { .parent = devtools_tree_read_key(tree) };
			devtools_tree_set_keys(tree, node, keys);
		} else {
			read_node_member(profile, node);
		}
		/* Another program's JSON may have any values under these keys. */
		if (json->error->code == -EINVAL && !profile->has_call_frames && !node)
			json->error->code = -NOT_A_PROFILE;
	}
}

void devtools_read_member(struct devtools *profile)
{
	struct json *json = &profile->reader->json;
	struct devtools_samples *samples = &profile->samples;
	if (JSON_KEY(json, "nodes")) {
		if (profile->tree.is_nested)
			json_set_error(json, EINVAL, "the file has a second tree");
		FOR_EACH_ELEMENT(json)
			read_flat_node(profile);
	} else if (JSON_KEY(json, "samples") && !profile->is_heap) {
		FOR_EACH_ELEMENT(json) {
			if (!json_is(json, '{')) /* a heap profile's samples, which are not used */
				vector_push(&samples->keys, devtools_tree_read_key(&profile->tree));
		}
	} else if (JSON_KEY(json, "timeDeltas") || JSON_KEY(json, "timestamps")) {
		bool are_deltas = JSON_KEY(json, "timeDeltas");
		if (!vector_is_empty(&samples->times) && are_deltas != samples->are_times_deltas)
			return;
		samples->are_times_deltas = are_deltas;
		FOR_EACH_ELEMENT(json)
			vector_push(&samples->times, json_read_scaled(json, MICROSECOND));
	}
}

/* Parses a saved token. Its unit depends on the profile's form, which a later key may reveal. */
static void read_saved_time(struct devtools *profile, text_t key, text_t token, int64_t *nanos)
{
	struct json *json = &profile->reader->json;
	if (!token.size)
		return;
	json->token = token;
	json->key = key;
	/* Nested files use seconds, unless that would be after the year 2262. */
	*nanos = json_read_scaled(json, MICROSECOND);
	if (profile->tree.is_nested && *nanos < INT64_MAX / (SECOND / MICROSECOND))
		*nanos = json_read_scaled(json, SECOND);
	if (*nanos < 0)
		json_set_error(json, EINVAL, "\"%.*s\" is negative", TEXT_ARGS(key));
}

void devtools_read_object(struct devtools *profile)
{
	struct json *json = &profile->reader->json;
	text_t start = {}, end = {};
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "head")) {
			profile->tree.is_nested = true;
			read_nested_tree(profile->reader, nullptr, read_node_member, profile);
		} else if (JSON_KEY(json, "startTime")) {
			start = json->token;
		} else if (JSON_KEY(json, "endTime")) {
			end = json->token;
		} else {
			devtools_read_member(profile);
		}
	}
	read_saved_time(profile, TEXT("startTime"), start, &profile->samples.start_nanos);
	read_saved_time(profile, TEXT("endTime"), end, &profile->samples.end_nanos);
}

/* If the root's "lineNumber" is 0 and not -1, the file's positions are 1-based. */
static void fix_one_based_positions(struct reader *reader)
{
	if (get_node(reader, 0)->line != 1)
		return;
	VECTOR_FOR_EACH(node, &reader->nodes) {
		node->line -= node->line > 0;
		node->column -= node->column > 0;
	}
}

static int write_samples(struct devtools *profile)
{
	/* "hitCount" disagrees with "samples" in most files, so it is only a fallback. */
	if (!vector_is_empty(&profile->samples.keys)) {
		VECTOR_FOR_EACH(node, &profile->reader->nodes)
			node->hits = 0;
	}
	return devtools_samples_write(&profile->samples, &profile->tree);
}

static void write_line_hits(struct devtools *profile)
{
	const struct devtools_tree *tree = &profile->tree;
	VECTOR_FOR_EACH(row, &profile->line_hits) {
		if (!tree->is_nested)
			row->node = tree->nodes_by_key.items[tree->keys.items[row->node].own];
		row->node = devtools_tree_get_written_id(tree, row->node);
		stackpipe_add_line_hits(profile->reader->writer, row, 1);
	}
}

int devtools_write(struct devtools *profile)
{
	struct reader *reader = profile->reader;
	struct error *error = &reader->result.error;
	if (get_node_count(reader) ? !profile->has_call_frames : !profile->samples.end_nanos)
		return error_set(error, NOT_A_PROFILE,
				 "not a profile: no node has a \"functionName\"");
	if (profile->is_heap && !profile->tree.is_nested)
		return error_set(error, EINVAL, "\"selfSize\" belongs in a tree under \"head\"");

	if (profile->is_heap)
		reader->info.kind = STACKPIPE_HEAP_SPACE;
	if (devtools_tree_link(&profile->tree) || (!profile->is_heap && write_samples(profile)))
		return error->code;
	fix_one_based_positions(reader);
	write_line_hits(profile);
	devtools_tree_write(&profile->tree);
	return 0;
}

static int read_devtools(struct reader *reader)
{
	struct devtools profile;
	int err = devtools_init(&profile, reader);
	if (!err) {
		devtools_read_object(&profile);
		err = json_finish(&reader->json);
	}
	if (!err)
		err = devtools_write(&profile);
	devtools_free(&profile);
	return err;
}

const struct input_format devtools_format = {
	.name = "devtools",
	.description = ".cpuprofile, .heapprofile",
	.extensions = { ".cpuprofile", ".heapprofile" },
	.signatures = { { "nodes", '[' }, { "head", '{' } },
	.read = read_devtools,
};
