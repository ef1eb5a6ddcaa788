#include "producer/readers/jfr_constants.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/limits.h"
#include "producer/readers/protobuf.h"

struct function {
	uint32_t name, file, frame_type;
};

struct location {
	uint32_t function, line;
};

struct thread {
	uint32_t name, os_id;
};

struct label_set {
	uint32_t thread, object_class;
	uint64_t context_id, span_id, span_name, trace_id[2]; /* from Pyroscope's async-profiler */
};

/* The two maps of Pyroscope's LabelsSnapshot message. */
enum {
	SNAPSHOT_CONTEXTS = 1,
	SNAPSHOT_STRINGS
};

typedef uint32_t convert_fn(struct jfr_constants *constants, const struct jfr_record *record);

/* Returns `convert` of the constant that a field refers to, or 0. Each is converted once. */
static uint32_t resolve_constant(struct jfr_constants *constants, const struct jfr_record *record,
				 enum jfr_field_id id, convert_fn *convert)
{
	struct jfr_chunk *chunk = &constants->chunk;
	uint32_t index = jfr_find_constant(chunk, record, id);
	struct jfr_constant constant = chunk->constants.items[index];
	if (index && constant.cache_key != id) {
		struct jfr_record content = { constant.type };
		struct jfr_cursor cursor = jfr_get_cursor(chunk, constant.offset);
		jfr_read_record(chunk, &cursor, &content);
		constant.cache_key = id;
		constant.cache_value = convert(constants, &content);
		chunk->constants.items[index] = constant;
	}
	return constant.cache_value;
}

text_t jfr_get_text(struct jfr_constants *constants, const struct jfr_record *record,
		    enum jfr_field_id id)
{
	constants->text.size = 0;
	jfr_append_text(&constants->chunk, record, id, &constants->text);
	return buffer_get_text(&constants->text);
}

/* The JVM's "java/lang/Thread" becomes "java.lang.Thread". */
static uint32_t convert_class(struct jfr_constants *constants, const struct jfr_record *class)
{
	text_t name = jfr_get_text(constants, class, JFR_NAME);
	for (size_t i = 0; i < name.size; i++)
		constants->text.data[i] = name.data[i] == '/' ? '.' : name.data[i];
	return reader_intern(constants->chunk.reader, name);
}

static uint32_t convert_method(struct jfr_constants *constants, const struct jfr_record *method)
{
	struct reader *reader = constants->chunk.reader;
	uint32_t class = resolve_constant(constants, method, JFR_TYPE, convert_class);
	/* async-profiler gives other code these descriptors, and its library as the class. */
	text_t descriptor = jfr_get_text(constants, method, JFR_DESCRIPTOR);
	struct function function = { .file = class, .frame_type = STACKPIPE_FRAME_NATIVE };
	if (TEXT_IS(descriptor, "(Lk;)L;"))
		function.frame_type = STACKPIPE_FRAME_KERNEL;
	else if (!TEXT_IS(descriptor, "()L;"))
		function = (struct function){ .frame_type = STACKPIPE_FRAME_JVM };

	constants->text.size = 0;
	if (class && !function.file) {
		buffer_append_text(&constants->text, reader_get_string(reader, class));
		buffer_puts(&constants->text, ".");
	}
	jfr_append_text(&constants->chunk, method, JFR_NAME, &constants->text);
	function.name = reader_intern(reader, buffer_get_text(&constants->text));
	return ROW_INTERN(&constants->functions, &function);
}

static uint32_t intern_placeholder(struct jfr_constants *constants, text_t name)
{
	struct function function = { reader_intern(constants->chunk.reader, name) };
	return ROW_INTERN(&constants->functions, &function);
}

static void push_frame(struct jfr_constants *constants, uint32_t function_id, int32_t line)
{
	struct location location = { function_id, (uint32_t)MAX(line, 0) };
	uint32_t count = row_set_get_count(&constants->locations),
		 id = ROW_INTERN_AT(&constants->locations, function, &location);
	vector_push(&constants->frames, id);
	if (id != count)
		return;
	struct function function =
		ROW_SET_ROWS(&constants->functions, struct function)[function_id];
	stackpipe_add_location(
		constants->chunk.reader->writer,
		&(struct stackpipe_location){ .line_count = 1, .type = function.frame_type },
		&(struct stackpipe_source_line){
			.name = function.name, .file = function.file, .line = location.line });
}

static uint32_t convert_stack(struct jfr_constants *constants, const struct jfr_record *trace)
{
	struct jfr_chunk *chunk = &constants->chunk;
	struct jfr_record frame = {};
	struct jfr_cursor cursor = {};
	uint64_t depth = jfr_open_array(chunk, trace, JFR_FRAMES, &cursor, &frame.type);
	if (depth > MAX_DEPTH)
		jfr_set_error(chunk, cursor.position,
			      "stack depth %" PRIu64 " exceeds the limit of %d", depth, MAX_DEPTH);
	vector_truncate(&constants->frames, 0);
	while (depth-- && !chunk->reader->result.error.code) {
		jfr_read_record(chunk, &cursor, &frame);
		uint32_t function = resolve_constant(constants, &frame, JFR_METHOD, convert_method);
		push_frame(constants,
			   function ? function : intern_placeholder(constants, TEXT("[unknown]")),
			   (int32_t)frame.values[JFR_LINE]);
	}
	if (trace->values[JFR_TRUNCATED])
		push_frame(constants, intern_placeholder(constants, TEXT("[truncated]")), 0);
	return blob_intern(&constants->stacks, buffer_get_text(&constants->frames.bytes));
}

uint32_t jfr_intern_stack(struct jfr_constants *constants, const struct jfr_record *event)
{
	return resolve_constant(constants, event, JFR_STACK_TRACE, convert_stack);
}

static uint32_t convert_thread(struct jfr_constants *constants, const struct jfr_record *record)
{
	text_t name = jfr_get_text(constants, record, JFR_NAME);
	name = name.size ? name : jfr_get_text(constants, record, JFR_OS_NAME);
	struct thread thread = { reader_intern(constants->chunk.reader, name),
				 (uint32_t)record->values[JFR_OS_THREAD_ID] };
	return ROW_INTERN(&constants->threads, &thread);
}

/* Takes an entry of a protobuf map with integer keys. `value->number` becomes the map's number. */
static bool take_map_entry(struct reader *reader, text_t *rest, uint64_t *key, struct field *value)
{
	struct field entry = {}, member;
	if (!rest->size)
		return false;
	bool is_valid = take_field(rest, &entry);
	*key = 0;
	*value = (struct field){ .bytes = TEXT("") };
	while (is_valid && entry.bytes.size && (is_valid = take_field(&entry.bytes, &member))) {
		if (member.number == 1)
			*key = member.value;
		else
			*value = member;
	}
	value->number = entry.number;
	if (!is_valid)
		error_record(&reader->result.error, EINVAL,
			     "byte %td of the JFR labels: the protobuf is damaged",
			     rest->data - reader->jfr_labels.data);
	return is_valid;
}

static text_t find_snapshot_entry(struct jfr_constants *constants, uint64_t map, uint64_t id)
{
	uint64_t key[] = { map, id };
	return constants->context_values
		.items[blob_find(&constants->contexts, (text_t){ (const char *)key, sizeof(key) })];
}

static int index_snapshot(struct jfr_constants *constants)
{
	struct reader *reader = constants->chunk.reader;
	uint64_t key[2];
	struct field value;
	for (text_t rest = reader->jfr_labels; take_map_entry(reader, &rest, &key[1], &value);) {
		key[0] = value.number;
		uint32_t index = blob_intern(&constants->contexts,
					     (text_t){ (const char *)key, sizeof(key) });
		if (index == vector_get_count(&constants->context_values) &&
		    !vector_push(&constants->context_values, value.bytes))
			return error_set_no_memory(&reader->result.error);
	}
	return reader->result.error.code;
}

static void add_text_label(struct reader *reader, struct label_list *list, text_t key,
			   uint32_t text)
{
	if (key.size && text)
		label_list_add(reader, list,
			       (struct stackpipe_label){ .key = reader_intern(reader, key),
							 .text = text });
}

static void add_context_labels(struct jfr_constants *constants, const struct label_set *set,
			       struct label_list *list)
{
	struct reader *reader = constants->chunk.reader;
	uint64_t key;
	struct field value;
	for (text_t rest = find_snapshot_entry(constants, SNAPSHOT_CONTEXTS, set->context_id);
	     take_map_entry(reader, &rest, &key, &value);)
		add_text_label(
			reader, list, find_snapshot_entry(constants, SNAPSHOT_STRINGS, key),
			reader_intern(reader, find_snapshot_entry(constants, SNAPSHOT_STRINGS,
								  value.value)));
	add_text_label(reader, list, TEXT("span_name"),
		       reader_intern(reader, find_snapshot_entry(constants, SNAPSHOT_STRINGS,
								 set->span_name)));

	char digits[49];
	snprintf(digits, sizeof(digits), "%016" PRIx64 "%016" PRIx64 "%016" PRIx64,
		 set->trace_id[0], set->trace_id[1], set->span_id);
	if (set->trace_id[0] || set->trace_id[1])
		add_text_label(reader, list, TEXT("trace_id"),
			       reader_intern(reader, (text_t){ digits, 32 }));
	if (set->span_id)
		add_text_label(reader, list, TEXT("span_id"),
			       reader_intern(reader, (text_t){ digits + 32, 16 }));
}

static void write_labels(struct jfr_constants *constants, const struct label_set *set)
{
	struct reader *reader = constants->chunk.reader;
	struct thread thread = ROW_SET_ROWS(&constants->threads, struct thread)[set->thread];
	struct label_list list = {};
	if (thread.os_id)
		label_list_add(
			reader, &list,
			(struct stackpipe_label){ .key = reader_intern(reader, TEXT("thread.id")),
						  .kind = STACKPIPE_LABEL_NUMBER,
						  .number = thread.os_id });
	add_text_label(reader, &list, TEXT("thread.name"), thread.name);
	add_text_label(reader, &list, TEXT("class"), set->object_class);
	add_context_labels(constants, set, &list);
	stackpipe_add_labels(reader->writer, list.items, list.count);
}

uint32_t jfr_intern_labels(struct jfr_constants *constants, const struct jfr_record *event)
{
	const uint64_t *values = event->values;
	struct label_set set = { .context_id = values[JFR_CONTEXT_ID],
				 .span_id = values[JFR_SPAN_ID],
				 .span_name = values[JFR_SPAN_NAME],
				 .trace_id = { values[JFR_TRACE_ID_HIGH],
					       values[JFR_TRACE_ID_LOW] } };
	set.thread = resolve_constant(constants, event, JFR_THREAD, convert_thread);
	set.object_class = resolve_constant(constants, event, JFR_OBJECT_CLASS, convert_class);
	uint32_t count = row_set_get_count(&constants->label_sets),
		 id = ROW_INTERN(&constants->label_sets, &set);
	if (id == count)
		write_labels(constants, &set);
	return id;
}

int jfr_constants_init(struct jfr_constants *constants, struct reader *reader)
{
	*constants = (struct jfr_constants){ .chunk.reader = reader };
	if (!blob_set_reset(&constants->stacks) || !blob_set_reset(&constants->contexts) ||
	    !vector_push(&constants->context_values, TEXT("")) ||
	    !row_set_reset(&constants->functions, sizeof(struct function)) ||
	    !row_set_reset(&constants->locations, sizeof(struct location)) ||
	    !row_set_reset(&constants->threads, sizeof(struct thread)) ||
	    !row_set_reset(&constants->label_sets, sizeof(struct label_set)))
		return error_set_no_memory(&reader->result.error);
	return index_snapshot(constants);
}

void jfr_constants_free(struct jfr_constants *constants)
{
	struct reader *reader = constants->chunk.reader;
	jfr_free_chunk(&constants->chunk);
	reader_free_blob_set(reader, &constants->stacks);
	reader_free_row_set(reader, &constants->functions);
	reader_free_row_set(reader, &constants->locations);
	reader_free_row_set(reader, &constants->threads);
	reader_free_row_set(reader, &constants->label_sets);
	reader_free_blob_set(reader, &constants->contexts);
	reader_free_vector(reader, &constants->context_values);
	reader_free_vector(reader, &constants->frames);
	reader_free_buffer(reader, &constants->text);
}
