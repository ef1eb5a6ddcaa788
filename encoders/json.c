/* The normalized tables as JSON, one entry on each line. docs/formats.md has the schema. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "encoders/formats.h"
#include "profile/tables.h"

static constexpr int SCHEMA_VERSION = 1;
static constexpr int64_t MAX_SAFE_INTEGER = (INT64_C(1) << 53) - 1; /* as in JavaScript */
static constexpr size_t FLUSH_SIZE = 16 * KIB;

struct json_encoder {
	struct json_writer writer;
	const struct stackpipe_profile *profile;
	struct stackpipe_output *output;
	struct buffer pending; /* written, but not yet copied to `output` */
	int err;
};

static void flush_pending(struct json_encoder *json)
{
	if (!json->err)
		json->err = json->pending.failed ? -ENOMEM
						 : stackpipe_write(json->output, json->pending.data,
								   json->pending.size);
	json->pending.size = 0;
}

/* Inlined, like write_integer(), so that the writer sees a literal `key`. */
ALWAYS_INLINE void write_string(struct json_encoder *json, const char *key, uint32_t string_id)
{
	json_write_text(&json->writer, key, profile_get_text(json->profile, string_id));
}

/* A value that a double cannot hold exactly is written as a string. */
ALWAYS_INLINE void write_integer(struct json_encoder *json, const char *key, int64_t value)
{
	if (value > MAX_SAFE_INTEGER || value < -MAX_SAFE_INTEGER)
		json_write_integer_string(&json->writer, key, value);
	else
		json_write_integer(&json->writer, key, value);
}

static void write_address(struct json_encoder *json, const char *key, uint64_t address)
{
	char digits[NUMBER_TEXT_SIZE];
	snprintf(digits, sizeof(digits), "0x%" PRIx64, address);
	json_write_string(&json->writer, key, digits);
}

static void write_value_type(struct json_encoder *json, const char *key,
			     struct stackpipe_value_type type)
{
	json_begin_object(&json->writer, key);
	write_string(json, "type", type.type);
	write_string(json, "unit", type.unit);
	json_end_object(&json->writer);
}

static void write_labels(struct json_encoder *json, const char *key, uint32_t list)
{
	json_begin_array(&json->writer, key);
	FOR_EACH_LABEL(label, json->profile, list) {
		json_begin_object(&json->writer, nullptr);
		write_string(json, "key", label->key);
		if (label->kind == STACKPIPE_LABEL_NUMBER)
			write_integer(json, "number", label->number);
		else
			write_string(json, "text", label->text);
		if (label->unit)
			write_string(json, "unit", label->unit);
		json_end_object(&json->writer);
	}
	json_end_array(&json->writer);
}

static void write_metadata(struct json_encoder *json)
{
	const struct stackpipe_metadata *metadata = json->profile->metadata;
	struct json_writer *writer = &json->writer;
	write_integer(json, "stackpipe", SCHEMA_VERSION);
	json_write_string(writer, "kind", kind_get_name(metadata->kind));
	if (!is_all_zero(metadata->id, sizeof(metadata->id))) {
		char id[2 * STACKPIPE_ID_SIZE + 1];
		hex_encode(id, metadata->id, sizeof(metadata->id));
		json_write_string(writer, "id", id);
	}
	json_write_integer_string(writer, "timeNanos", metadata->time_nanos);
	json_write_integer_string(writer, "startTimeNanos", metadata->start_time_nanos);
	json_write_integer_string(writer, "durationNanos", metadata->duration_nanos);
	write_integer(json, "period", metadata->period);
	write_value_type(json, "periodType", metadata->period_type);
	json_begin_array(writer, "sampleTypes");
	for (uint32_t i = 0; i < metadata->sample_type_count; i++)
		write_value_type(json, nullptr, metadata->sample_types[i]);
	json_end_array(writer);
	write_integer(json, "defaultSampleType", metadata->default_sample_type);
	write_labels(json, "resource", metadata->resource);
	json_write_bool(writer, "mapsMissing", metadata->flags & STACKPIPE_MAPS_MISSING);
}

static void write_comment(struct json_encoder *json, uint32_t index)
{
	write_string(json, nullptr, json->profile->comments[index]);
}

static void write_script(struct json_encoder *json, uint32_t index)
{
	const struct stackpipe_script *script = &json->profile->scripts[index];
	json_begin_object(&json->writer, nullptr);
	write_string(json, "name", script->name);
	write_integer(json, "weight", script->weight);
	json_write_string(&json->writer, "verdict", verdict_names[script->verdict]);
	json_end_object(&json->writer);
}

static void write_mapping(struct json_encoder *json, uint32_t id)
{
	const struct stackpipe_mapping *mapping = &json->profile->mappings[id];
	json_begin_object(&json->writer, nullptr);
	write_integer(json, "id", id);
	write_string(json, "file", mapping->file);
	write_string(json, "buildId", mapping->build_id);
	write_address(json, "start", mapping->start);
	write_address(json, "limit", mapping->limit);
	write_address(json, "offset", mapping->offset);
	json_end_object(&json->writer);
}

static void write_line_members(struct json_encoder *json, const struct stackpipe_line *line)
{
	const struct stackpipe_function *function = &json->profile->functions[line->function];
	write_string(json, "name", function->name);
	write_string(json, "file", function->file);
	write_integer(json, "line", line->line);
	write_integer(json, "column", line->column);
	if (function->script_id)
		write_integer(json, "scriptId", function->script_id);
	if (function->system_name)
		write_string(json, "systemName", function->system_name);
	if (function->start_line)
		write_integer(json, "startLine", function->start_line);
}

static void write_callers(struct json_encoder *json, uint32_t caller)
{
	json_begin_array(&json->writer, "inlinedInto");
	for (; caller; caller = json->profile->lines[caller].caller) {
		json_begin_object(&json->writer, nullptr);
		write_line_members(json, &json->profile->lines[caller]);
		json_end_object(&json->writer);
	}
	json_end_array(&json->writer);
}

static void write_frame(struct json_encoder *json, uint32_t id)
{
	const struct stackpipe_frame *frame = &json->profile->frames[id];
	const struct stackpipe_line *line = &json->profile->lines[frame->line];
	json_begin_object(&json->writer, nullptr);
	write_integer(json, "id", id);
	write_line_members(json, line);
	if (line->caller)
		write_callers(json, line->caller);
	if (frame->address)
		write_address(json, "address", frame->address);
	if (frame->mapping)
		write_integer(json, "mapping", frame->mapping);
	if (frame->flags & STACKPIPE_MAP_MISSING)
		json_write_bool(&json->writer, "mapMissing", true);
	json_end_object(&json->writer);
}

static void write_stack(struct json_encoder *json, uint32_t id)
{
	json_begin_object(&json->writer, nullptr);
	write_integer(json, "id", id);
	write_integer(json, "parent", json->profile->stacks[id].parent);
	write_integer(json, "frame", json->profile->stacks[id].item);
	json_end_object(&json->writer);
}

static void write_sample(struct json_encoder *json, uint32_t index)
{
	const struct stackpipe_sample *sample = &json->profile->samples[index];
	json_begin_object(&json->writer, nullptr);
	write_integer(json, "stack", sample->stack);
	json_begin_array(&json->writer, "values");
	for (uint32_t i = 0; i < json->profile->metadata->sample_type_count; i++)
		write_integer(json, nullptr, stackpipe_values(json->profile, index)[i]);
	json_end_array(&json->writer);
	if (sample->labels)
		write_labels(json, "labels", sample->labels);
	if (sample->timestamp_nanos)
		json_write_integer_string(&json->writer, "timestampNanos", sample->timestamp_nanos);
	json_end_object(&json->writer);
}

static void write_table(struct json_encoder *json, const char *key, uint32_t first, uint32_t end,
			void (*write_entry)(struct json_encoder *json, uint32_t index))
{
	json_break_line(&json->writer);
	json_begin_array(&json->writer, key);
	for (uint32_t i = first; i < end && !json->err; i++) {
		json_break_line(&json->writer);
		write_entry(json, i);
		if (json->pending.size >= FLUSH_SIZE)
			flush_pending(json);
	}
	json_end_array(&json->writer);
}

int encode_json(const struct stackpipe_profile *profile, struct stackpipe_output *output)
{
	struct json_encoder json = { .profile = profile, .output = output };
	json.writer.out = &json.pending;
	json_begin_object(&json.writer, nullptr);
	write_metadata(&json);
	write_table(&json, "comments", 0, profile->comment_count, write_comment);
	write_table(&json, "scripts", 0, profile->script_count, write_script);
	write_table(&json, "mappings", 1, profile->mapping_count, write_mapping);
	write_table(&json, "frames", 1, profile->frame_count, write_frame);
	write_table(&json, "stacks", 1, profile->stack_count, write_stack);
	write_table(&json, "samples", 0, profile->sample_count, write_sample);
	json_end_object(&json.writer);
	buffer_puts(&json.pending, "\n");
	flush_pending(&json);
	buffer_free(&json.pending);
	return json.err;
}
