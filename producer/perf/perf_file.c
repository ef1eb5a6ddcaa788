/* The format is specified in Linux's tools/perf/Documentation/perf.data-file-format.txt. */
#include "producer/perf/perf_file.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/limits.h"

static constexpr size_t PIPE_HEADER_SIZE = 16;
static constexpr size_t BUILD_ID_SIZE = 20;
static constexpr uint16_t MISC_BUILD_ID_SIZE = 1 << 15;
static constexpr uint64_t EVENT_UPDATE_NAME = 2;
static constexpr uint32_t MAX_EVENT_COUNT = 65536;

/* The records that perf adds to the kernel's. */
enum {
	RECORD_ATTRIBUTES = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

enum {
	FEATURE_BUILD_IDS = 2,
	FEATURE_RELEASE = 4,
	FEATURE_ARCHITECTURE = 6,
	FEATURE_EVENT_NAMES = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_COUNT = 256,
};

int perf_file_set_error(struct perf_file *file, size_t offset, int code, const char *format, ...)
{
	char cause[ERROR_MESSAGE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	bool is_decompressed = offset > file->bytes.size;
	return error_set(file->error, code, "byte %zu%s: %s",
			 is_decompressed ? offset - file->bytes.size - 1 : offset,
			 is_decompressed ? " of the decompressed records" : "", cause);
}

/* Takes an offset and a size, and returns those bytes of the file. */
static text_t take_section(struct perf_file *file, struct field_reader *fields, const char *name)
{
	uint64_t offset = fields_take_u64(fields), size = fields_take_u64(fields);
	if (!fields->is_truncated && offset <= file->bytes.size &&
	    size <= file->bytes.size - offset)
		return (text_t){ file->bytes.data + offset, size };
	perf_file_set_error(file, file->bytes.size, EBADMSG,
			    "the file is truncated: it ends before the end of its %s", name);
	return (text_t){ file->bytes.data };
}

static text_t take_string(struct field_reader *fields)
{
	return fields_peek_string(
		&(struct field_reader){ fields_take_array(fields, fields_take_u32(fields), 1) });
}

static void add_event(struct perf_file *file, text_t attributes, text_t ids)
{
	struct recorded_event event = {};
	memcpy(&event.attributes, attributes.data, MIN(attributes.size, sizeof(event.attributes)));
	uint32_t index = vector_get_count(&file->events);
	if (index == MAX_EVENT_COUNT ||
	    vector_get_count(&file->event_indexes) + ids.size / 8 > file->bytes.size) {
		error_record(file->error, E2BIG,
			     "the file has more than %u events, or more event ids than bytes",
			     MAX_EVENT_COUNT);
		return;
	}
	vector_push(&file->events, event);
	for (struct field_reader fields = { ids }; fields.rest.size;) {
		uint64_t id = fields_take_u64(&fields);
		if (ROW_INTERN(&file->ids, &id) == vector_get_count(&file->event_indexes))
			vector_push(&file->event_indexes, index);
	}
}

static uint32_t find_event_by_id(const struct perf_file *file, uint64_t id)
{
	uint32_t hash = hash_bytes(&id, sizeof(id));
	for (struct hash_slot *slot = hash_get_first_slot(&file->ids.index, hash); slot->entry;
	     slot = hash_get_next_slot(&file->ids.index, slot)) {
		if (ROW_SET_ROWS(&file->ids, uint64_t)[slot->entry - 1] == id &&
		    slot->entry <= vector_get_count(&file->event_indexes))
			return MIN(file->event_indexes.items[slot->entry - 1],
				   vector_get_count(&file->events) - 1);
	}
	return 0;
}

/* perf requires the id to have the same position in the records of all events. */
uint32_t perf_file_find_event(const struct perf_file *file, const struct perf_record *record)
{
	uint64_t type = file->events.items->attributes.sample_type;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	if (vector_get_count(&file->events) == 1 ||
	    !(type & (PERF_SAMPLE_IDENTIFIER | (is_sample ? PERF_SAMPLE_ID : 0))))
		return 0;
	size_t index = is_sample ? 0 : record->body.size / 8 - 1;
	if (!(type & PERF_SAMPLE_IDENTIFIER))
		index = (size_t)__builtin_popcountll(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID |
							     PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
	struct field_reader fields = { record->body };
	fields_take_array(&fields, index, 8);
	return find_event_by_id(file, fields_take_u64(&fields));
}

static void add_build_id(struct perf_file *file, text_t path, text_t build_id)
{
	static constexpr char UNMATCHED_ID[BUILD_ID_SIZE] = {};
	uint32_t id = blob_intern(&file->paths, path);
	if (id == vector_get_count(&file->build_ids))
		vector_push(&file->build_ids, build_id);
	/* If `path` had two builds during the recording, no one file names all of its frames. */
	if (id && id < vector_get_count(&file->build_ids) &&
	    !text_starts_with(file->build_ids.items[id], build_id))
		file->build_ids.items[id] = (text_t){ UNMATCHED_ID, BUILD_ID_SIZE };
}

text_t perf_file_find_build_id(const struct perf_file *file, text_t path)
{
	return file->build_ids.items[blob_find(&file->paths, path)];
}

static void read_build_id(struct perf_file *file, uint16_t misc, text_t body)
{
	struct field_reader fields = { body };
	fields_take_u32(&fields);
	text_t id = fields_take_array(&fields, BUILD_ID_SIZE, 1);
	uint8_t size = (uint8_t)fields_take_u32(&fields);
	id.size = misc & MISC_BUILD_ID_SIZE ? MIN(id.size, size) : id.size;
	add_build_id(file, fields_peek_string(&fields), id);
}

static void read_mapping(struct perf_file *file, const struct perf_record *record)
{
	struct field_reader fields = { record->body };
	fields_take_array(&fields, 3, 8);
	uint64_t offset = fields_take_u64(&fields);
	text_t identity = fields_take_array(&fields, record->type == PERF_RECORD_MMAP2 ? 4 : 0, 8);
	text_t path = fields_peek_string(&fields);
	if (TEXT_IS(path, "[kernel.kallsyms]_text"))
		file->kernel_address = offset;
	if (identity.size && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
		add_build_id(
			file, path,
			(text_t){ identity.data + 4, MIN((uint8_t)*identity.data, BUILD_ID_SIZE) });
}

static void read_feature(struct perf_file *file, uint64_t feature, text_t content)
{
	struct field_reader fields = { content };
	if (feature == FEATURE_RELEASE) {
		file->release = take_string(&fields);
	} else if (feature == FEATURE_ARCHITECTURE) {
		file->architecture = take_string(&fields);
	} else if (feature == FEATURE_DIRECTORY) {
		error_record(
			file->error, ENOTSUP,
			"a recording of `perf record --threads` is not supported: pipe `perf script` in instead");
	} else if (feature == FEATURE_EVENT_NAMES) {
		uint32_t count = fields_take_u32(&fields),
			 attribute_size = fields_take_u32(&fields);
		for (uint32_t i = 0; i < MIN(count, vector_get_count(&file->events)); i++) {
			fields_take_array(&fields, attribute_size, 1);
			uint32_t id_count = fields_take_u32(&fields);
			file->events.items[i].name = take_string(&fields);
			fields_take_array(&fields, id_count, 8);
		}
	}
	while (feature == FEATURE_BUILD_IDS && fields.rest.size) {
		fields_take_u32(&fields);
		uint32_t misc_and_size = fields_take_u32(&fields);
		read_build_id(file, (uint16_t)misc_and_size,
			      fields_take_array(&fields, (misc_and_size >> 16) - 8, 1));
	}
}

/* All the compressed records are parts of one zstd stream, whose records may span them. */
static void decompress_records(struct perf_file *file, size_t offset, text_t input)
{
	const struct compression_format *format =
		compression_detect_format(TEXT("\x28\xb5\x2f\xfd"));
	if (!file->decompressor.format &&
	    decompressor_open(&file->decompressor, format, file->error))
		return;
	for (ssize_t size = 1; (size || input.size) && !file->error->code;) {
		char *space = buffer_reserve(&file->decompressed, MIB);
		if (!space) {
			error_record(file->error, ENOMEM, "out of memory");
			return;
		}
		size = decompressor_read(&file->decompressor, &input, space, MIB);
		file->decompressed.size += (size_t)MAX(size, 0);
		if (size < 0)
			perf_file_set_error(file, offset, EBADMSG, "invalid zstd data: %s",
					    file->decompressor.cause);
		else if (file->decompressed.size > MAX_INPUT_BYTES)
			perf_file_set_error(
				file, offset, E2BIG,
				"the decompressed records exceed the limit of %zu bytes",
				MAX_INPUT_BYTES);
	}
}

/* Returns the size of the data that follows the record without being part of it. */
static uint64_t read_tool_record(struct perf_file *file, size_t offset,
				 const struct perf_record *record)
{
	struct field_reader fields = { record->body };
	uint64_t word = fields_take_u64(&fields);
	switch (record->type) {
	case RECORD_ATTRIBUTES:
		fields.rest = record->body;
		text_t attributes = fields_take_array(&fields, word >> 32, 1);
		add_event(file, attributes, fields.rest);
		return 0;
	case RECORD_TRACING_DATA:
		return fields_take_u32(&(struct field_reader){ record->body });
	case RECORD_AUXTRACE:
		return MIN(word, (uint64_t)INT64_MAX);
	case RECORD_BUILD_ID:
		read_build_id(file, record->misc, record->body);
		return 0;
	case RECORD_EVENT_UPDATE:
		if (word == EVENT_UPDATE_NAME && !vector_is_empty(&file->events)) {
			uint32_t index = find_event_by_id(file, fields_take_u64(&fields));
			file->events.items[index].name = fields_peek_string(&fields);
		}
		return 0;
	case RECORD_FEATURE:
		read_feature(file, word, fields.rest);
		return 0;
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		if (offset > file->bytes.size)
			perf_file_set_error(file, offset, EBADMSG,
					    "a compressed record holds another");
		else
			decompress_records(file, offset,
					   record->type == RECORD_COMPRESSED
						   ? record->body
						   : fields_take_array(&fields, word, 1));
		return 0;
	default:
		return 0;
	}
}

static void index_kernel_record(struct perf_file *file, size_t offset,
				const struct perf_record *record)
{
	struct field_reader fields = { record->body };
	if (record->type == PERF_RECORD_LOST) {
		fields_take_u64(&fields);
		file->lost_count += fields_take_u64(&fields);
	} else if (vector_is_empty(&file->events)) {
		perf_file_set_error(file, offset, EBADMSG,
				    "a record precedes the description of its event");
	} else {
		if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
			read_mapping(file, record);
		struct recorded_event *event =
			&file->events.items[perf_file_find_event(file, record)];
		event->has_samples |= record->type == PERF_RECORD_SAMPLE;
		vector_push(&file->positions,
			    { perf_record_get_time(record, &event->attributes), offset });
	}
}

/* `offset` is that of `records`. */
static void index_records(struct perf_file *file, text_t records, size_t offset)
{
	for (size_t end = offset + records.size; records.size && !file->error->code;) {
		struct perf_event_header header = { .size = sizeof(header) };
		memcpy(&header, records.data, records.size < sizeof(header) ? 0 : sizeof(header));
		offset = end - records.size;
		uint64_t size = header.size;
		if (size >= sizeof(header) && size <= records.size) {
			struct perf_record record = perf_record_from_bytes(records.data);
			if (record.type >= RECORD_ATTRIBUTES)
				size += read_tool_record(file, offset, &record);
			else
				index_kernel_record(file, offset, &record);
		}
		if (size < sizeof(header))
			perf_file_set_error(file, offset, EBADMSG,
					    "a record has the invalid size %" PRIu64, size);
		else if (size > records.size)
			perf_file_set_error(file, offset, EBADMSG,
					    "the file is truncated: a record needs %" PRIu64
					    " bytes, but %zu remain",
					    size, records.size);
		else
			records = text_skip(records, size);
	}
}

/* `header` starts after the magic number and its own size. */
static void read_sections(struct perf_file *file, struct field_reader *header)
{
	uint64_t entry_size = fields_take_u64(header);
	struct field_reader entries = { take_section(file, header, "event descriptions") };
	text_t records = take_section(file, header, "records");
	fields_take_array(header, 2, 8);
	text_t feature_bits = fields_take_array(header, FEATURE_COUNT / 8, 1);
	if (!records.size)
		perf_file_set_error(
			file, 48, EBADMSG,
			"the size of the records is 0: `perf record` is still running or was killed");
	while (entries.rest.size && !file->error->code) {
		text_t attributes = fields_take_array(&entries, entry_size - 16, 1);
		add_event(file, attributes, take_section(file, &entries, "event ids"));
	}

	size_t offset = (size_t)(records.data - file->bytes.data);
	struct field_reader features = { text_skip(file->bytes, offset + records.size) };
	for (size_t bit = 0; bit < 8 * feature_bits.size && !file->error->code; bit++) {
		if (feature_bits.data[bit / 8] >> bit % 8 & 1)
			read_feature(file, bit, take_section(file, &features, "metadata"));
	}
	index_records(file, records, offset);
}

int perf_file_parse(struct perf_file *file)
{
	if (!row_set_reset(&file->ids, sizeof(uint64_t)) || !blob_set_reset(&file->paths) ||
	    !vector_push(&file->event_indexes, 0) || !vector_push(&file->build_ids, TEXT("")))
		return error_set_no_memory(file->error);
	struct field_reader header = { file->bytes };
	fields_take_u64(&header);
	if (fields_take_u64(&header) == PIPE_HEADER_SIZE)
		index_records(file, header.rest, PIPE_HEADER_SIZE);
	else
		read_sections(file, &header);
	index_records(file, buffer_get_text(&file->decompressed), file->bytes.size + 1);

	if (vector_has_failed(&file->events) || row_set_has_failed(&file->ids) ||
	    vector_has_failed(&file->event_indexes) || blob_set_has_failed(&file->paths) ||
	    vector_has_failed(&file->build_ids) || vector_has_failed(&file->positions))
		return error_set_no_memory(file->error);
	if (vector_is_empty(&file->events))
		perf_file_set_error(file, file->bytes.size, EBADMSG,
				    "the file is truncated: it describes no event");
	record_positions_sort(&file->positions);
	return file->error->code;
}

struct perf_record perf_file_get_record(const struct perf_file *file, size_t offset)
{
	return perf_record_from_bytes(offset < file->bytes.size
					      ? file->bytes.data + offset
					      : file->decompressed.data +
							(offset - file->bytes.size - 1));
}

void perf_file_free(struct perf_file *file)
{
	vector_free(&file->events);
	row_set_free(&file->ids);
	vector_free(&file->event_indexes);
	blob_set_free(&file->paths);
	vector_free(&file->build_ids);
	vector_free(&file->positions);
	buffer_free(&file->decompressed);
	decompressor_close(&file->decompressor);
}
