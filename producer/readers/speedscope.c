/* speedscope's JSON: shared frames, and profiles that are lists of samples or of call events. */
#include <inttypes.h>

#include "base/limits.h"
#include "producer/readers/input_format.h"
#include "producer/readers/stack_table.h"

enum dimension {
	DIMENSION_TIME,
	DIMENSION_SIZE,
	DIMENSION_COUNT,
	DIMENSION_END
};

/* Counts may be fractions, so they are summed in millionths. */
static constexpr int64_t COUNT_SCALE = 1'000'000;

static const struct unit {
	const char *name;
	enum dimension dimension;
	int64_t scale;
} units[] = {
	{ "none", DIMENSION_COUNT, COUNT_SCALE },
	{ "bytes", DIMENSION_SIZE, 1 },
	{ "nanoseconds", DIMENSION_TIME, 1 },
	{ "microseconds", DIMENSION_TIME, MICROSECOND },
	{ "milliseconds", DIMENSION_TIME, MILLISECOND },
	{ "seconds", DIMENSION_TIME, SECOND },
};

/* Members come in any order, so a first pass records where they are. A missing one is nullptr. */
struct profile_marks {
	json_mark_t start, samples, weights, events, end_value;
	const struct unit *unit;
	uint32_t labels;
	bool is_evented;
};

struct open_frame {
	uint32_t frame, stack;
};

struct document {
	struct reader *reader;
	struct json *json;
	struct stack_table table; /* with a series for each dimension */
	json_mark_t frames;
	VECTOR(struct profile_marks) profiles;
	u32_vector locations; /* by frame */
	bool is_from_dotnet, has_fractions;
	i64_vector weights;
	VECTOR(struct open_frame) open_frames;
};

static constexpr uint32_t OMITTED_FRAME = UINT32_MAX;

static const struct unit *read_unit(struct json *json)
{
	text_t name = json_read_string(json);
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (text_equal(name, text_from_string(units[i].name)))
			return &units[i];
	}
	json_set_error(json, ENOTSUP, "speedscope unit \"%.*s\" is not supported", TEXT_ARGS(name));
	return nullptr;
}

/* Returns whether the value is the string `first`. Any value but that or `second` is an error. */
static bool read_choice(struct json *json, const char *first, const char *second)
{
	text_t text = json_read_string(json);
	bool is_first = text_equal(text, text_from_string(first));
	if (!is_first && !text_equal(text, text_from_string(second)))
		json_set_error(json, ENOTSUP,
			       "type \"%.*s\" is not supported: expected \"%s\" or \"%s\"",
			       TEXT_ARGS(text), first, second);
	return is_first;
}

static void scan_profile(struct document *document)
{
	struct reader *reader = document->reader;
	struct json *json = document->json;
	struct profile_marks marks = { json_get_mark(json) };
	struct stackpipe_label label = { .key = reader_intern(reader, TEXT("profile.name")) };
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "type"))
			marks.is_evented = read_choice(json, "evented", "sampled");
		else if (JSON_KEY(json, "name"))
			label.text = reader_intern(reader, json_read_string(json));
		else if (JSON_KEY(json, "unit"))
			marks.unit = read_unit(json);
		else if (JSON_KEY(json, "samples"))
			marks.samples = json_get_mark(json);
		else if (JSON_KEY(json, "weights"))
			marks.weights = json_get_mark(json);
		else if (JSON_KEY(json, "events"))
			marks.events = json_get_mark(json);
		else if (JSON_KEY(json, "endValue"))
			marks.end_value = json_get_mark(json);
	}
	marks.labels = label.text ? stackpipe_add_labels(reader->writer, &label, 1) : 0;
	vector_push(&document->profiles, marks);
}

static int scan_document(struct document *document)
{
	struct json *json = document->json;
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "profiles")) {
			FOR_EACH_ELEMENT(json)
				scan_profile(document);
		} else if (JSON_KEY(json, "shared")) {
			FOR_EACH_MEMBER(json)
				document->frames = JSON_KEY(json, "frames") ? json_get_mark(json)
									    : document->frames;
		} else if (JSON_KEY(json, "exporter")) {
			document->is_from_dotnet = text_starts_with(json_read_string(json),
								    TEXT("Microsoft.Diagnostics."));
		}
	}
	int err = json_finish(json);
	if (err || document->frames)
		return err;
	return error_set(json->error, NOT_A_PROFILE,
			 "this JSON is not a speedscope file: it has no \"frames\" in \"shared\"");
}

static uint32_t read_position(struct json *json)
{
	int64_t position = json_read_integer(json, INT32_MIN, UINT32_MAX);
	return (uint32_t)MAX(position, 0);
}

static uint32_t read_frame(struct document *document)
{
	struct reader *reader = document->reader;
	struct json *json = document->json;
	struct text_location location = {};
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "name"))
			location.name = reader_intern(reader, json_read_string(json));
		else if (JSON_KEY(json, "file"))
			location.file = reader_intern(reader, json_read_string(json));
		else if (JSON_KEY(json, "line"))
			location.line = read_position(json);
		else if (JSON_KEY(json, "col"))
			location.column = read_position(json);
	}
	text_t file = reader_get_string(reader, location.file);
	location.type = text_ends_with(file, TEXT(".py"))   ? STACKPIPE_FRAME_CPYTHON
			: text_ends_with(file, TEXT(".rb")) ? STACKPIPE_FRAME_RUBY
							    : STACKPIPE_FRAME_UNKNOWN;
	/* dotnet-trace ends stacks with this marker, which would take every method's self time. */
	if (document->is_from_dotnet &&
	    TEXT_IS(reader_get_string(reader, location.name), "CPU_TIME"))
		return OMITTED_FRAME;
	return stack_table_intern_location(&document->table, &location);
}

/* Returns the stack in which `caller` calls `frame`, at `depth`. */
static uint32_t push_frame(struct document *document, uint32_t caller, int64_t frame,
			   uint32_t depth)
{
	uint32_t frame_count = vector_get_count(&document->locations), location = OMITTED_FRAME;
	if (frame < 0 || frame >= frame_count)
		json_set_error(document->json, EINVAL,
			       "frame %" PRId64 " is not among the %u shared frames", frame,
			       frame_count);
	else if (depth > MAX_DEPTH)
		json_set_error(document->json, E2BIG, "stack depth %u exceeds the limit of %d",
			       depth, MAX_DEPTH);
	else
		location = document->locations.items[frame];
	return location == OMITTED_FRAME ? caller
					 : stack_table_push(&document->table, caller, location);
}

static void add_weight(struct document *document, const struct unit *unit, uint32_t stack,
		       sum_t weight)
{
	document->has_fractions |= unit->dimension == DIMENSION_COUNT && weight % COUNT_SCALE;
	stack_table_add_value(&document->table, stack, weight);
}

/* The JSON reader takes null for 0, which would be a valid weight or frame. */
static int64_t read_element(struct json *json, int64_t scale)
{
	if (json_is(json, 'n'))
		json_set_error(json, EINVAL, "a weight or frame index is null");
	return json_read_scaled(json, scale);
}

static void read_samples(struct document *document, const struct profile_marks *marks,
			 uint32_t root)
{
	struct json *json = document->json;
	vector_truncate(&document->weights, 0);
	json_seek(json, marks->weights);
	FOR_EACH_ELEMENT(json)
		vector_push(&document->weights, read_element(json, marks->unit->scale));

	uint32_t sample_count = 0, weight_count = vector_get_count(&document->weights);
	json_seek(json, marks->samples);
	FOR_EACH_ELEMENT(json) {
		uint32_t stack = root, depth = 0;
		FOR_EACH_ELEMENT(json)
			stack = push_frame(document, stack, read_element(json, 1), ++depth);
		if (sample_count < weight_count)
			add_weight(document, marks->unit, stack,
				   document->weights.items[sample_count]);
		sample_count++;
	}
	if (sample_count != weight_count) {
		json_seek(json, marks->weights);
		json_set_error(json, EINVAL, "there are %u weights for %u samples", weight_count,
			       sample_count);
	}
}

/* Adds the interval from `*last_time` to the current value to the open stack, if there is one. */
static void advance_time(struct document *document, const struct unit *unit, int64_t *last_time)
{
	struct json *json = document->json;
	int64_t time = json_read_scaled(json, unit->scale);
	if (time < *last_time)
		json_set_error(json, EINVAL, "time %.*s is before that of the previous event",
			       TEXT_ARGS(json->token));
	else if (!vector_is_empty(&document->open_frames))
		add_weight(document, unit, vector_get_end(&document->open_frames)[-1].stack,
			   (sum_t)time - *last_time);
	*last_time = time;
}

static void read_event(struct document *document, const struct unit *unit, uint32_t root,
		       int64_t *last_time)
{
	struct json *json = document->json;
	bool is_opening = false, has_type = false, has_time = false;
	int64_t frame = -1;
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "type")) {
			is_opening = read_choice(json, "O", "C");
			has_type = true;
		} else if (JSON_KEY(json, "frame")) {
			frame = json_read_integer(json, 0, UINT32_MAX);
		} else if (JSON_KEY(json, "at")) {
			advance_time(document, unit, last_time);
			has_time = true;
		}
	}
	uint32_t depth = vector_get_count(&document->open_frames);
	struct open_frame top = depth ? document->open_frames.items[depth - 1]
				      : (struct open_frame){ .stack = root };
	if (!has_type || !has_time || frame < 0)
		json_set_error(json, EINVAL, "the event lacks \"type\", \"frame\" or \"at\"");
	else if (is_opening)
		vector_push(&document->open_frames,
			    (struct open_frame){ (uint32_t)frame, push_frame(document, top.stack,
									     frame, depth + 1) });
	else if (depth && top.frame == frame)
		vector_truncate(&document->open_frames, depth - 1);
	else
		json_set_error(json, EINVAL,
			       "the event closes frame %" PRId64
			       ", which is not the innermost open frame",
			       frame);
}

static void read_events(struct document *document, const struct profile_marks *marks, uint32_t root)
{
	struct json *json = document->json;
	int64_t last_time = INT64_MIN;
	vector_truncate(&document->open_frames, 0);
	json_seek(json, marks->events);
	FOR_EACH_ELEMENT(json)
		read_event(document, marks->unit, root, &last_time);
	if (marks->end_value && !vector_is_empty(&document->open_frames)) {
		json_seek(json, marks->end_value);
		advance_time(document, marks->unit, &last_time);
	}
}

static void read_profile_content(struct document *document, uint32_t index)
{
	const struct profile_marks *marks = &document->profiles.items[index];
	uint32_t root = stack_table_get_root(
		&document->table, marks->unit ? marks->unit->dimension : 0, marks->labels);
	if (marks->unit && marks->is_evented && marks->events) {
		read_events(document, marks, root);
	} else if (marks->unit && !marks->is_evented && marks->samples && marks->weights) {
		read_samples(document, marks, root);
	} else {
		json_seek(document->json, marks->start);
		json_set_error(document->json, EINVAL, "the profile lacks \"unit\", %s",
			       marks->is_evented ? "or \"events\"" : "\"samples\" or \"weights\"");
	}
}

static bool has_dimension(const struct document *document, enum dimension dimension)
{
	VECTOR_FOR_EACH(profile, &document->profiles) {
		if (profile->unit->dimension == dimension)
			return true;
	}
	return false;
}

/* Each dimension in use is a sample type, and the first is the default. */
static void write_document(struct document *document)
{
	struct reader *reader = document->reader;
	const char *const names[][2] = { { "time", "nanoseconds" },
					 { "space", "bytes" },
					 { "samples",
					   document->has_fractions ? "microcount" : "count" } };
	enum dimension columns[DIMENSION_END];
	uint32_t column_count = 0, profile_count = vector_get_count(&document->profiles);
	for (enum dimension dimension = 0; dimension < DIMENSION_END; dimension++) {
		if (profile_count ? !has_dimension(document, dimension)
				  : dimension != DIMENSION_COUNT)
			continue;
		uint32_t type = reader_intern(reader, text_from_string(names[dimension][0]));
		reader_add_sample_type(
			reader, type, reader_intern(reader, text_from_string(names[dimension][1])));
		reader->info.default_sample_type =
			column_count ? reader->info.default_sample_type : type;
		columns[column_count++] = dimension;
	}

	for (uint32_t column = 0; column < column_count; column++) {
		uint32_t masks[DIMENSION_END] = {};
		masks[columns[column]] = 1u << column;
		stack_table_write(&document->table, masks, column_count,
				  columns[column] == DIMENSION_COUNT && !document->has_fractions
					  ? COUNT_SCALE
					  : 1);
	}
}

static int read_speedscope(struct reader *reader)
{
	struct error *error = &reader->result.error;
	struct document document = { reader, &reader->json };
	if (!stack_table_init(&document.table, reader) && !scan_document(&document)) {
		json_seek(document.json, document.frames);
		FOR_EACH_ELEMENT(document.json)
			vector_push(&document.locations, read_frame(&document));
	}
	for (uint32_t i = 0; !error->code && i < vector_get_count(&document.profiles); i++)
		read_profile_content(&document, i);
	if (!error->code)
		write_document(&document);
	stack_table_free(&document.table);
	reader_free_vector(reader, &document.profiles);
	reader_free_vector(reader, &document.locations);
	reader_free_vector(reader, &document.weights);
	reader_free_vector(reader, &document.open_frames);
	return error->code;
}

const struct input_format speedscope_format = {
	.name = "speedscope",
	.description = "speedscope JSON",
	.extensions = { ".speedscope" },
	.signatures = { { "profiles", '[' } },
	.read = read_speedscope,
};
