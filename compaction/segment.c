#include "compaction/segment.h"

#include "base/decompressor.h"
#include "base/limits.h"
#include "base/zstd_compressor.h"
#include "storage/directories.h"

/* From level 16 on, zstd uses its optimal parser, which suits the short matches between samples. */
static constexpr int COMPRESSION_LEVEL = 17;

/* Describes a result of compaction/otlp_copy.h. */
static int check_copy(int err, struct error *error)
{
	if (err == -EBADMSG)
		return error_set(error, EBADMSG, "the OTLP message is damaged");
	return err ? error_set_no_memory(error) : 0;
}

int segment_builder_reset(struct segment_builder *builder, struct error *error)
{
	vector_clear(&builder->index);
	return check_copy(otlp_destination_reset(&builder->destination), error);
}

void segment_builder_free(struct segment_builder *builder)
{
	vector_free(&builder->index);
	otlp_source_free(&builder->source);
	otlp_destination_free(&builder->destination);
}

bool segment_builder_is_full(const struct segment_builder *builder)
{
	return vector_get_count(&builder->index) == SEGMENT_MAX_MEMBERS ||
	       otlp_destination_get_size(&builder->destination) >= SEGMENT_TARGET_SIZE;
}

int segment_builder_add(struct segment_builder *builder, struct segment_member member, text_t otlp,
			struct error *error)
{
	struct otlp_source *source = &builder->source;
	if (check_copy(otlp_source_open(source, otlp), error))
		return error->code;
	if (vector_get_count(&source->resources) != 1)
		return error_set(error, EBADMSG, "the OTLP message has %u resources, not 1",
				 vector_get_count(&source->resources));
	member.main_mapping = vector_get_count(&source->tables[OTLP_MAPPINGS]) > 1;
	if (check_copy(otlp_copy_resource(&builder->destination, source, 0, &member.main_mapping),
		       error))
		return error->code;
	return vector_push(&builder->index, member) ? 0 : error_set_no_memory(error);
}

int segment_builder_finish(struct segment_builder *builder, struct buffer *file,
			   char name[static NAME_MAX + 1], struct error *error)
{
	buffer_clear(file);
	segment_index_encode(&builder->index, file, name);
	if (file->failed || otlp_destination_finish(&builder->destination))
		return error_set_no_memory(error);
	return zstd_compress(file, buffer_get_text(&builder->destination.message),
			     COMPRESSION_LEVEL, error);
}

static int decode_segment(struct segment *segment, text_t file, struct error *error)
{
	int err = segment_index_decode(&segment->index, file);
	if (err)
		return err == -ENOMEM ? error_set_no_memory(error)
				      : error_set(error, EBADMSG, "the segment's index is damaged");
	err = decompress_all(&segment->message, file, MAX_INPUT_BYTES, error);
	if (err == -EFBIG)
		return error_set(error, E2BIG, "the decompressed file is over the limit of 2 GiB");
	if (err ||
	    check_copy(otlp_source_open(&segment->source, buffer_get_text(&segment->message)),
		       error))
		return error->code;

	uint32_t resource_count = vector_get_count(&segment->source.resources);
	if (resource_count != vector_get_count(&segment->index))
		return error_set(error, EBADMSG,
				 "the segment has %u profiles, but its index has %u",
				 resource_count, vector_get_count(&segment->index));
	return 0;
}

int segment_open(struct segment *segment, text_t file, struct error *error)
{
	int err = decode_segment(segment, file, error);
	if (err)
		vector_clear(&segment->index);
	return err;
}

int segment_open_file(struct segment *segment, int directory, const char *path, struct error *error)
{
	struct buffer file = {};
	vector_clear(&segment->index);
	int err = read_file_at(directory, path, 0, MAX_INPUT_BYTES, &file);
	err = err ? error_set(error, -err, "%s", strerror(-err))
		  : segment_open(segment, buffer_get_text(&file), error);
	buffer_free(&file);
	return err;
}

void segment_free(struct segment *segment)
{
	vector_free(&segment->index);
	buffer_free(&segment->message);
	otlp_source_free(&segment->source);
	otlp_destination_free(&segment->extracted);
}

int segment_extract(struct segment *segment, const struct segment_member *member, text_t *otlp,
		    struct error *error)
{
	uint32_t main_mapping = member->main_mapping;
	int err = otlp_destination_reset(&segment->extracted);
	if (!err)
		err = otlp_copy_resource(&segment->extracted, &segment->source,
					 (uint32_t)(member - segment->index.items), &main_mapping);
	if (!err)
		err = otlp_destination_finish(&segment->extracted);
	*otlp = buffer_get_text(&segment->extracted.message);
	return check_copy(err, error);
}
