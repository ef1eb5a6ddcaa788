#include "receiver/upload.h"

#include <stdio.h>

#include "producer/readers/reader.h"
#include "profile/attributes.h"

int upload_add_attribute(struct upload *upload, text_t key, text_t value, struct error *error)
{
	if (upload->attribute_count == MAX_UPLOAD_ATTRIBUTES)
		return error_set(error, E2BIG, "a series has more labels than the limit of %u",
				 MAX_UPLOAD_ATTRIBUTES);
	upload->attributes[upload->attribute_count++] = (struct upload_attribute){ key, value };
	return 0;
}

static bool has_sample_counts(const struct upload *upload)
{
	return !upload->units.size || TEXT_IS(upload->units, "samples");
}

/* Gives the type the name that Pyroscope displays, such as mutex_count or block_duration. */
static uint32_t rename_contention_type(struct reader *reader, text_t kind, uint32_t type)
{
	text_t name = reader_get_string(reader, type);
	if (!TEXT_IS(name, "contentions") && !TEXT_IS(name, "delay"))
		return type;
	char renamed[32];
	snprintf(renamed, sizeof(renamed), "%.*s_%s", TEXT_ARGS(kind),
		 TEXT_IS(name, "delay") ? "duration" : "count");
	return reader_intern(reader, text_from_string(renamed));
}

/* Pyroscope's units include samples, objects, bytes, lock_samples and lock_nanoseconds. */
static text_t get_base_unit(text_t units)
{
	if (text_ends_with(units, TEXT("nanoseconds")))
		return TEXT("nanoseconds");
	return TEXT_IS(units, "bytes") ? units : TEXT("count");
}

static void adjust_sample_type(struct reader *reader, struct stackpipe_value_type *type)
{
	const struct upload *upload = container_of(reader, struct upload_reader, reader)->upload;
	if (!type->type && !has_sample_counts(upload)) {
		type->type = reader_intern(reader, upload->units);
		if (!type->unit || TEXT_IS(reader_get_string(reader, type->unit), "count"))
			type->unit = reader_intern(reader, get_base_unit(upload->units));
	} else if (upload->is_delta && upload->contention_kind.size) {
		type->type = rename_contention_type(reader, upload->contention_kind, type->type);
	}
}

static void add_attribute(struct reader *reader, text_t key, text_t value)
{
	if (!key.size || !value.size)
		return;
	struct stackpipe_label label = { .key = reader_intern(reader, key) };
	label.text = reader_intern(reader, value);
	stackpipe_add_resource(reader->writer, &label, 1);
}

static void set_time_range(struct stackpipe_info *info, const struct upload *upload)
{
	bool has_own_time = info->start_time_nanos;
	if (has_own_time && upload->has_end_as_start) {
		info->time_nanos = info->start_time_nanos;
		info->start_time_nanos = 0;
	}
	/* A duration would make a cumulative profile count as a delta. */
	if (!info->duration_nanos && (upload->is_delta || !has_own_time) && upload->from_nanos &&
	    upload->from_nanos < upload->until_nanos) {
		info->duration_nanos = upload->until_nanos - upload->from_nanos;
		info->start_time_nanos = 0;
	}
}

static void set_period(struct reader *reader, const struct upload *upload)
{
	struct stackpipe_info *info = &reader->info;
	if (info->kind != STACKPIPE_STACKS || info->interval || info->period_type.type ||
	    !upload->sample_rate || !has_sample_counts(upload))
		return;
	info->interval = SECOND / upload->sample_rate;
	info->period_type.type = reader_intern(reader, TEXT("cpu"));
	info->period_type.unit = reader_intern(reader, TEXT("nanoseconds"));
}

/* The first value of a key wins, so the content's own attributes take precedence. */
static void annotate_profile(struct reader *reader, const struct upload *upload)
{
	add_attribute(reader, TEXT(ATTRIBUTE_SERVICE), upload->service);
	for (uint32_t i = 0; i < upload->attribute_count; i++)
		add_attribute(reader, upload->attributes[i].key, upload->attributes[i].value);
	if (upload->is_delta)
		add_attribute(reader, TEXT(ATTRIBUTE_TEMPORALITY), TEXT("delta"));
	if (upload->is_delta && upload->contention_kind.size)
		reader->info.default_sample_type = rename_contention_type(
			reader, upload->contention_kind, reader->info.default_sample_type);
	set_time_range(&reader->info, upload);
	set_period(reader, upload);
}

int upload_read(struct upload_reader *upload_reader, const struct upload *upload,
		struct stackpipe_writer *writer, int64_t now, struct error *error)
{
	struct reader *reader = &upload_reader->reader;
	upload_reader->upload = upload;
	reader->adjust_sample_type = adjust_sample_type;
	reader->jfr_labels = upload->jfr_labels;
	int err = read_profile_from_memory(reader, upload->content, writer,
					   upload->until_nanos ? upload->until_nanos : now);
	if (err)
		return error_set(error, -err, "%s", reader->result.error.message);
	annotate_profile(reader, upload);
	return blob_set_has_failed(&reader->strings) ? error_set_no_memory(error) : 0;
}

static uint64_t hash_text(text_t text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text.data, text.size, seed);
}

void upload_compute_id(const struct upload *upload, int64_t time_nanos,
		       uint8_t id[static STACKPIPE_ID_SIZE])
{
	uint64_t seed = hash_text(upload->service, (uint64_t)time_nanos);
	seed = hash_text(upload->units, hash_text(upload->contention_kind, seed));
	for (uint32_t i = 0; i < upload->attribute_count; i++)
		seed = hash_text(upload->attributes[i].value,
				 hash_text(upload->attributes[i].key, seed));
	XXH128_hash_t hash =
		XXH3_128bits_withSeed(upload->content.data, upload->content.size, seed);
	memcpy(id, &hash, STACKPIPE_ID_SIZE);
}
