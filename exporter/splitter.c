#include "exporter/splitter.h"

#include <stdlib.h>

#include "base/vector.h"
#include "producer/readers/reader.h"
#include "profile/chunk_id.h"

struct splitter {
	struct encoding encoding;
	struct decoded_profile decoded;
	struct reader reader;
	struct stackpipe_writer *writer;
	struct stackpipe_normalizer *profile_normalizer, *chunk_normalizer;

	u32_vector location_ids; /* for each frame, its id in the chunk or 0 */
	u32_vector stack;
	VECTOR(struct stackpipe_source_line) lines;
	struct buffer uncompressed;
};

struct splitter *splitter_new(const struct encoding *encoding)
{
	struct splitter *splitter = calloc(1, sizeof(*splitter));
	if (!splitter)
		return nullptr;
	splitter->encoding = *encoding;
	splitter->writer = stackpipe_writer_new();
	splitter->profile_normalizer = stackpipe_normalizer_new();
	splitter->chunk_normalizer = stackpipe_normalizer_new();
	if (splitter->writer && splitter->profile_normalizer && splitter->chunk_normalizer)
		return splitter;
	splitter_free(splitter);
	return nullptr;
}

void splitter_free(struct splitter *splitter)
{
	if (!splitter)
		return;
	adaptation_free(&splitter->decoded.adaptation);
	reader_free(&splitter->reader);
	stackpipe_writer_free(splitter->writer);
	stackpipe_normalizer_free(splitter->profile_normalizer);
	stackpipe_normalizer_free(splitter->chunk_normalizer);
	vector_free(&splitter->location_ids);
	vector_free(&splitter->stack);
	vector_free(&splitter->lines);
	buffer_free(&splitter->uncompressed);
	free(splitter);
}

/* Commits what `writer` holds, and normalizes it. */
static int normalize_records(struct stackpipe_writer *writer, const struct stackpipe_info *info,
			     struct stackpipe_normalizer *normalizer,
			     const struct stackpipe_profile **profile, struct error *error)
{
	int err = stackpipe_commit(writer, info);
	if (err)
		return error_set(error, -err, "cannot copy the profile: %s", strerror(-err));
	size_t size;
	const void *records = stackpipe_writer_bytes(writer, &size);
	err = stackpipe_normalize(normalizer, records, size, nullptr, profile);
	return err ? error_set(error, -err, "%s", stackpipe_normalizer_error(normalizer)) : 0;
}

int splitter_load(struct splitter *splitter, const char *path, struct decoded_profile **result,
		  struct error *error)
{
	struct decoded_profile *decoded = &splitter->decoded;
	int err = read_profile(&splitter->reader, path, splitter->writer, 0);
	if (err) {
		stackpipe_abort(splitter->writer);
		return error_set(error, -err, "%s: %s", path,
				 splitter->reader.result.error.message);
	}
	err = normalize_records(splitter->writer, &splitter->reader.info,
				splitter->profile_normalizer, &decoded->profile, error);
	if (err)
		return err;

	/* The datadog dialect stores the end time in the field that the reader takes as the start.
	 */
	const struct stackpipe_metadata *metadata = decoded->profile->metadata;
	decoded->end_nanos = splitter->encoding.dialect == STACKPIPE_DIALECT_DATADOG
				     ? metadata->start_time_nanos
				     : metadata->time_nanos;
	decoded->start_nanos = MAX(decoded->end_nanos - metadata->duration_nanos, 0);
	adaptation_reset(&decoded->adaptation, decoded->profile);
	*result = decoded;
	return 0;
}

static uint32_t write_location(struct splitter *splitter, uint32_t frame_id)
{
	const struct stackpipe_profile *profile = splitter->decoded.profile;
	const struct stackpipe_frame *frame = &profile->frames[frame_id];
	vector_truncate(&splitter->lines, 0);
	for (uint32_t id = frame->line; id; id = profile->lines[id].caller) {
		const struct stackpipe_line *line = &profile->lines[id];
		const struct stackpipe_function *function = &profile->functions[line->function];
		vector_push(&splitter->lines,
			    (struct stackpipe_source_line){ function->name, function->system_name,
							    function->file, function->start_line,
							    line->line, line->column });
	}
	struct stackpipe_location location = { frame->address, frame->mapping,
					       vector_get_count(&splitter->lines), frame->type,
					       frame->flags };
	return stackpipe_add_location(splitter->writer, &location, splitter->lines.items);
}

static size_t copy_labels(const struct stackpipe_profile *profile, uint32_t list,
			  struct stackpipe_label labels[static STACKPIPE_MAX_LABELS])
{
	size_t count = 0;
	FOR_EACH_LABEL(label, profile, list)
		labels[count++] = *label;
	return count;
}

static uint32_t write_sample_labels(struct splitter *splitter, uint32_t list)
{
	const struct decoded_profile *decoded = &splitter->decoded;
	struct stackpipe_label labels[STACKPIPE_MAX_LABELS];
	size_t count = copy_labels(decoded->profile, list, labels);
	if (decoded->adaptation.filter_labels)
		count = decoded->adaptation.filter_labels(&decoded->adaptation, decoded->profile,
							  labels, count);
	return stackpipe_add_labels(splitter->writer, labels, count);
}

static void write_sample(struct splitter *splitter, uint32_t index)
{
	const struct stackpipe_profile *profile = splitter->decoded.profile;
	const struct adaptation *adaptation = &splitter->decoded.adaptation;
	const struct stackpipe_sample *source = &profile->samples[index];
	vector_truncate(&splitter->stack, 0);
	for (uint32_t stack = source->stack; stack; stack = profile->stacks[stack].parent) {
		uint32_t frame_id = profile->stacks[stack].item;
		uint32_t *location_id = &splitter->location_ids.items[frame_id];
		if (!*location_id)
			*location_id = write_location(splitter, frame_id);
		vector_push(&splitter->stack, *location_id);
	}

	int64_t values[STACKPIPE_MAX_SAMPLE_TYPES];
	for (uint32_t i = 0; i < adaptation->column_count; i++)
		values[i] = stackpipe_values(profile, index)[adaptation->columns[i].source_index];
	struct stackpipe_stack_sample sample = { vector_get_count(&splitter->stack),
						 write_sample_labels(splitter, source->labels),
						 source->timestamp_nanos };
	stackpipe_add_sample(splitter->writer, &sample, splitter->stack.items, values);
}

/* Strings and mappings are all written in order, so that they keep their ids. */
static void write_tables(struct stackpipe_writer *writer, const struct stackpipe_profile *profile)
{
	struct stackpipe_label resource[STACKPIPE_MAX_LABELS];
	for (uint32_t id = 1; id < profile->string_count; id++)
		stackpipe_add_string(writer, stackpipe_string(profile, id),
				     profile->strings[id].size);
	for (uint32_t id = 1; id < profile->mapping_count; id++)
		stackpipe_add_mapping(writer, &profile->mappings[id]);
	for (uint32_t i = 0; i < profile->comment_count; i++)
		stackpipe_add_comment(writer, profile->comments[i]);
	stackpipe_add_resource(writer, resource,
			       copy_labels(profile, profile->metadata->resource, resource));
}

static struct stackpipe_value_type write_type_name(struct stackpipe_writer *writer,
						   struct value_type_name name)
{
	uint32_t type = stackpipe_add_string(writer, name.type.data, name.type.size);
	return (struct stackpipe_value_type){ type, stackpipe_add_string(writer, name.unit.data,
									 name.unit.size) };
}

static void write_sample_types(struct splitter *splitter, struct stackpipe_info *info)
{
	const struct adaptation *adaptation = &splitter->decoded.adaptation;
	info->period_type = write_type_name(splitter->writer, adaptation->period_type);
	for (uint32_t i = 0; i < adaptation->column_count; i++) {
		const struct adapted_column *column = &adaptation->columns[i];
		struct stackpipe_value_type type = write_type_name(splitter->writer, column->name);
		stackpipe_add_sample_type(splitter->writer, type.type, type.unit);
		if (column->source_index ==
		    splitter->decoded.profile->metadata->default_sample_type)
			info->default_sample_type = type.type;
	}
}

static int64_t add_time_offset(int64_t nanos, int64_t offset)
{
	return nanos + MIN(offset, INT64_MAX - nanos);
}

static struct stackpipe_info describe_chunk(const struct decoded_profile *decoded,
					    const struct chunk_spec *spec)
{
	const struct stackpipe_metadata *metadata = decoded->profile->metadata;
	struct stackpipe_info info = {
		.size = sizeof(info),
		.kind = STACKPIPE_STACKS,
		.time_nanos = add_time_offset(decoded->end_nanos, spec->time_offset_nanos),
		.start_time_nanos = add_time_offset(decoded->start_nanos, spec->time_offset_nanos),
		.duration_nanos = metadata->duration_nanos,
		.interval = metadata->period,
		.drop_frames = metadata->drop_frames,
		.keep_frames = metadata->keep_frames,
		.doc_url = metadata->doc_url,
	};
	if (spec->sample_count == decoded->profile->sample_count)
		memcpy(info.id, metadata->id, sizeof(info.id));
	else
		chunk_id_create(info.id, metadata->id, spec->first_sample, spec->sample_count);
	return info;
}

int splitter_encode_chunk(struct splitter *splitter, const struct chunk_spec *spec,
			  struct buffer *out, struct error *error)
{
	const struct stackpipe_profile *profile = splitter->decoded.profile, *chunk;
	if (!vector_reset_zeroed(&splitter->location_ids, profile->frame_count))
		return error_set_no_memory(error);
	vector_clear(&splitter->stack);
	vector_clear(&splitter->lines);

	struct stackpipe_info info = describe_chunk(&splitter->decoded, spec);
	write_tables(splitter->writer, profile);
	write_sample_types(splitter, &info);
	for (uint32_t i = 0; i < spec->sample_count; i++)
		write_sample(splitter, spec->first_sample + i);
	if (vector_has_failed(&splitter->stack) || vector_has_failed(&splitter->lines)) {
		stackpipe_abort(splitter->writer);
		return error_set_no_memory(error);
	}

	int err = normalize_records(splitter->writer, &info, splitter->chunk_normalizer, &chunk,
				    error);
	if (err)
		return err;
	err = encode_profile_as(&splitter->encoding, chunk, spec->max_size, out,
				&splitter->uncompressed);
	if (err == -EFBIG)
		return error_set(
			error, EFBIG, "sample %u%s exceeds the request size limit of %zu bytes",
			spec->first_sample, spec->sample_count > 1 ? " with its chunk" : " alone",
			spec->max_size);
	return err ? error_set(error, -err, "cannot encode a chunk: %s", strerror(-err)) : 0;
}
