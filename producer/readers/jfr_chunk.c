#include "producer/readers/jfr_chunk.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/limits.h"
#include "producer/readers/scanning.h"

/* Of metadata elements, inline structs and string references. Real files need 5. */
static constexpr int MAX_NESTING = 16;
enum {
	METADATA_EVENT,
	CHECKPOINT_EVENT
};

/* The offsets of the header's big-endian fields. */
enum {
	HEADER_VERSION = 4,
	HEADER_CHUNK_SIZE = 8,
	HEADER_CHECKPOINT = 16,
	HEADER_METADATA = 24,
	HEADER_START_NANOS = 32,
	HEADER_DURATION = 40,
	HEADER_START_TICKS = 48,
	HEADER_FREQUENCY = 56,
};

enum {
	STRING_NULL,
	STRING_EMPTY,
	STRING_CONSTANT,
	STRING_UTF8,
	STRING_UTF16,
	STRING_LATIN1
};

struct named_value {
	const char *name;
	uint8_t value;
};

/* clang-format off */
static const struct named_value field_names[] = {
	{ "startTime", JFR_START_TIME }, { "duration", JFR_DURATION },
	{ "samplingPeriod", JFR_DURATION }, { "weight", JFR_SIZE }, { "allocationSize", JFR_SIZE },
	{ "size", JFR_SIZE }, { "tlabSize", JFR_TLAB_SIZE }, { "samples", JFR_SAMPLE_COUNT },
	{ "lostSamples", JFR_SAMPLE_COUNT }, { "eventThread", JFR_THREAD },
	{ "sampledThread", JFR_THREAD }, { "state", JFR_STATE }, { "objectClass", JFR_OBJECT_CLASS },
	{ "monitorClass", JFR_OBJECT_CLASS }, { "parkedClass", JFR_OBJECT_CLASS },
	{ "stackTrace", JFR_STACK_TRACE }, { "truncated", JFR_TRUNCATED }, { "frames", JFR_FRAMES },
	{ "method", JFR_METHOD }, { "lineNumber", JFR_LINE }, { "type", JFR_TYPE },
	{ "descriptor", JFR_DESCRIPTOR }, { "id", JFR_ID }, { "name", JFR_NAME },
	{ "javaName", JFR_NAME }, { "value", JFR_VALUE },
	{ "osName", JFR_OS_NAME }, { "osThreadId", JFR_OS_THREAD_ID },
	{ "contextId", JFR_CONTEXT_ID }, { "spanId", JFR_SPAN_ID }, { "spanName", JFR_SPAN_NAME },
	{ "traceIdHi", JFR_TRACE_ID_HIGH }, { "traceIdLo", JFR_TRACE_ID_LOW }, {},
}, primitive_types[] = {
	{ "boolean", JFR_BYTE }, { "byte", JFR_BYTE }, { "char", JFR_VARINT },
	{ "short", JFR_VARINT }, { "int", JFR_VARINT }, { "long", JFR_VARINT },
	{ "float", JFR_FLOAT }, { "double", JFR_DOUBLE }, { "java.lang.String", JFR_STRING }, {},
};
/* clang-format on */

static uint8_t look_up_name(const struct named_value *table, text_t name)
{
	while (table->name && !text_equal(name, text_from_string(table->name)))
		table++;
	return table->value;
}

static bool has_failed(const struct jfr_chunk *chunk)
{
	return chunk->reader->result.error.code;
}

void jfr_set_error(struct jfr_chunk *chunk, const uint8_t *position, const char *format, ...)
{
	char cause[ERROR_MESSAGE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	error_record(&chunk->reader->result.error, EINVAL, "byte %" PRIu64 ": %s",
		     chunk->file_offset + (uint64_t)(position - chunk->data), cause);
}

/* Returns the next `size` bytes, or an empty text after recording an error. */
static text_t read_bytes(struct jfr_chunk *chunk, struct jfr_cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->position;
	if (unlikely(size > (uint64_t)(cursor->end - start))) {
		jfr_set_error(chunk, start, "a JFR value extends past the end of its event");
		return TEXT("");
	}
	cursor->position += size;
	return (text_t){ (const char *)start, size };
}

ALWAYS_INLINE uint8_t read_byte(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	return likely(cursor->position < cursor->end) ? *cursor->position++
						      : (uint8_t)*read_bytes(chunk, cursor, 1).data;
}

/* Unlike in protobuf, a ninth byte is the last and has 8 bits. */
ALWAYS_INLINE uint64_t read_varint(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	uint64_t value = 0;
	for (int shift = 0; shift < 56; shift += 7) {
		uint64_t byte = read_byte(chunk, cursor);
		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return value | (uint64_t)read_byte(chunk, cursor) << 56;
}

/* Reads the length of a list. Each element has at least one byte. */
static uint64_t read_count(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	uint64_t count = read_varint(chunk, cursor);
	struct jfr_cursor elements = *cursor;
	return has_failed(chunk) ? 0 : read_bytes(chunk, &elements, count).size;
}

static uint32_t intern_constant(struct jfr_chunk *chunk, uint32_t type, uint64_t key)
{
	uint64_t row[] = { type, key };
	uint32_t index = ROW_INTERN(&chunk->constant_keys, &row);
	if (likely(index < vector_get_count(&chunk->constants)) ||
	    vector_push(&chunk->constants, (struct jfr_constant){ type }))
		return index;
	reader_set_no_memory(chunk->reader);
	return 0;
}

static void append_code_point(struct buffer *out, uint32_t code)
{
	int tail_size = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	uint8_t bytes[4] = { (uint8_t)((tail_size ? 0xff80u >> tail_size : 0) |
				       code >> 6 * tail_size) };
	for (int i = tail_size; i; i--, code >>= 6)
		bytes[i] = (uint8_t)(0x80 | (code & 0x3f));
	buffer_append(out, bytes, (size_t)tail_size + 1);
}

/* Appends a string to `out`, or skips it if `out` is nullptr. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds the depth
static void read_string(struct jfr_chunk *chunk, struct jfr_cursor *cursor, struct buffer *out,
			int depth)
{
	uint8_t encoding = read_byte(chunk, cursor);
	if (encoding == STRING_CONSTANT) {
		uint64_t key = read_varint(chunk, cursor);
		uint32_t index = out ? intern_constant(chunk, chunk->string_type, key) : 0;
		struct jfr_cursor target =
			jfr_get_cursor(chunk, chunk->constants.items[index].offset);
		if (target.position != chunk->data && depth < MAX_NESTING)
			read_string(chunk, &target, out, depth + 1);
	} else if (encoding == STRING_UTF8) {
		text_t text = read_bytes(chunk, cursor, read_varint(chunk, cursor));
		if (out)
			buffer_append_text(out, text);
	} else if (encoding == STRING_UTF16 || encoding == STRING_LATIN1) {
		for (uint64_t count = read_count(chunk, cursor), high = 0; count--;) {
			uint32_t unit = encoding == STRING_UTF16
						? (uint16_t)read_varint(chunk, cursor)
						: read_byte(chunk, cursor);
			if (high && unit >> 10 == 0xdc00 >> 10)
				unit += (uint32_t)(0x10000 + ((high - 0xd800) << 10) - 0xdc00);
			high = unit >> 10 == 0xd800 >> 10 ? unit : 0;
			if (out && !high)
				append_code_point(out, unit);
		}
	} else if (encoding > STRING_LATIN1) {
		jfr_set_error(chunk, cursor->position - 1, "JFR string encoding %u is unknown",
			      encoding);
	}
}

static uint64_t read_value(struct jfr_chunk *chunk, struct jfr_cursor *cursor, uint32_t type,
			   int depth);

// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds the depth
static void read_fields(struct jfr_chunk *chunk, struct jfr_cursor *cursor,
			const struct jfr_type *type, uint64_t *values, int depth)
{
	/* A struct without fields has no bytes, so a small file could hold any number of them. */
	if (unlikely(!type->field_count || depth > MAX_NESTING))
		jfr_set_error(chunk, cursor->position,
			      "JFR type \"%.*s\" is undeclared, empty or nested more than %d deep",
			      TEXT_ARGS(blob_set_get(&chunk->strings, type->name)), MAX_NESTING);
	for (uint32_t i = 0; i < type->field_count && !has_failed(chunk); i++) {
		struct jfr_field field = chunk->fields.items[type->first_field + i];
		bool is_varint =
			field.is_constant || chunk->types.items[field.type].encoding == JFR_VARINT;
		uint64_t value = (uint64_t)(cursor->position - chunk->data);
		if (!field.is_array)
			value = is_varint ? read_varint(chunk, cursor)
					  : read_value(chunk, cursor, field.type, depth);
		for (uint64_t count = field.is_array ? read_count(chunk, cursor) : 0; count--;)
			is_varint ? read_varint(chunk, cursor)
				  : read_value(chunk, cursor, field.type, depth);
		if (values)
			values[field.id] = value;
	}
}

/* Returns an integer, or the offset of any other value. */
// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds the depth
static uint64_t read_value(struct jfr_chunk *chunk, struct jfr_cursor *cursor, uint32_t type,
			   int depth)
{
	uint64_t offset = (uint64_t)(cursor->position - chunk->data);
	enum jfr_encoding encoding = chunk->types.items[type].encoding;
	if (encoding == JFR_STRUCT)
		read_fields(chunk, cursor, &chunk->types.items[type], nullptr, depth + 1);
	else if (encoding == JFR_STRING)
		read_string(chunk, cursor, nullptr, 0);
	else if (encoding == JFR_FLOAT || encoding == JFR_DOUBLE)
		read_bytes(chunk, cursor, encoding == JFR_FLOAT ? 4 : 8);
	else
		return encoding == JFR_BYTE ? read_byte(chunk, cursor) : read_varint(chunk, cursor);
	return offset;
}

void jfr_read_record(struct jfr_chunk *chunk, struct jfr_cursor *cursor, struct jfr_record *record)
{
	read_fields(chunk, cursor, &chunk->types.items[record->type], record->values, 0);
}

static struct jfr_field get_field(const struct jfr_chunk *chunk, const struct jfr_record *record,
				  enum jfr_field_id id)
{
	/* After an error, the record's values may be incomplete. */
	return chunk->fields
		.items[has_failed(chunk) ? 0 : chunk->types.items[record->type].field_indexes[id]];
}

uint64_t jfr_open_array(struct jfr_chunk *chunk, const struct jfr_record *record,
			enum jfr_field_id id, struct jfr_cursor *cursor, uint32_t *element_type)
{
	struct jfr_field field = get_field(chunk, record, id);
	if (!field.is_array || field.is_constant)
		return 0;
	*element_type = field.type;
	*cursor = jfr_get_cursor(chunk, record->values[id]);
	return read_count(chunk, cursor);
}

uint32_t jfr_find_constant(struct jfr_chunk *chunk, const struct jfr_record *record,
			   enum jfr_field_id id)
{
	struct jfr_field field = get_field(chunk, record, id);
	uint32_t index = field.is_constant && !field.is_array
				 ? intern_constant(chunk, field.type, record->values[id])
				 : 0;
	return chunk->constants.items[index].offset ? index : 0;
}

void jfr_append_text(struct jfr_chunk *chunk, const struct jfr_record *record, enum jfr_field_id id,
		     struct buffer *out)
{
	struct jfr_field field = get_field(chunk, record, id);
	uint64_t offset = field.is_array ? 0 : record->values[id];
	if (field.is_constant)
		offset = chunk->constants.items[jfr_find_constant(chunk, record, id)].offset;
	/* A wrapper, such as jdk.types.Symbol, has the bytes of its only field. */
	const struct jfr_type *type = &chunk->types.items[field.type];
	if (type->encoding == JFR_STRUCT && type->field_count == 1)
		type = &chunk->types.items[chunk->fields.items[type->first_field].type];
	if (offset && type->encoding == JFR_STRING) {
		struct jfr_cursor cursor = jfr_get_cursor(chunk, offset);
		read_string(chunk, &cursor, out, 0);
	}
}

uint32_t jfr_find_type(const struct jfr_chunk *chunk, uint64_t id)
{
	return blob_find(&chunk->type_ids, (text_t){ (const char *)&id, sizeof(id) });
}

bool jfr_next_event(struct jfr_chunk *chunk, struct jfr_cursor *events, uint64_t *type_id,
		    struct jfr_cursor *body)
{
	const uint8_t *start = events->position;
	if (start == events->end)
		return false;
	uint64_t size = read_varint(chunk, events);
	if (size <= (uint64_t)(events->position - start) ||
	    size > (uint64_t)(events->end - start)) {
		jfr_set_error(chunk, start, "JFR event size %" PRIu64 " is invalid for its chunk",
			      size);
		return false;
	}
	*body = (struct jfr_cursor){ events->position, start + size };
	events->position = body->end;
	*type_id = read_varint(chunk, body);
	return !has_failed(chunk);
}

/* The attributes of a metadata element, as ids in `strings`. */
struct element {
	uint32_t name, type_id;
	bool is_array, is_constant;
};

static uint32_t read_string_id(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	uint64_t index = read_varint(chunk, cursor);
	if (index < vector_get_count(&chunk->string_ids))
		return chunk->string_ids.items[index];
	jfr_set_error(chunk, cursor->position, "JFR metadata string %" PRIu64 " does not exist",
		      index);
	return 0;
}

static struct element read_attributes(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	struct element element = {};
	for (uint64_t count = read_count(chunk, cursor); count--;) {
		text_t key = blob_set_get(&chunk->strings, read_string_id(chunk, cursor));
		uint32_t value = read_string_id(chunk, cursor);
		if (TEXT_IS(key, "name"))
			element.name = value;
		else if (TEXT_IS(key, "id") || TEXT_IS(key, "class"))
			element.type_id = value;
		else if (TEXT_IS(key, "dimension"))
			element.is_array = !TEXT_IS(blob_set_get(&chunk->strings, value), "0");
		else if (TEXT_IS(key, "constantPool"))
			element.is_constant = TEXT_IS(blob_set_get(&chunk->strings, value), "true");
	}
	return element;
}

/* A field may name a type before its declaration. */
static uint32_t intern_type(struct jfr_chunk *chunk, uint32_t type_id)
{
	int64_t id = parse_decimal(blob_set_get(&chunk->strings, type_id));
	uint32_t index = blob_intern(&chunk->type_ids, (text_t){ (const char *)&id, sizeof(id) });
	if (index && (index < vector_get_count(&chunk->types) ||
		      vector_push(&chunk->types, (struct jfr_type){})))
		return index;
	reader_set_no_memory(chunk->reader);
	return 0;
}

static void declare_type(struct jfr_chunk *chunk, struct element element, uint32_t first_field)
{
	uint32_t index = intern_type(chunk, element.type_id);
	struct jfr_type *type = &chunk->types.items[index];
	*type = (struct jfr_type){ element.name,
				   look_up_name(primitive_types,
						blob_set_get(&chunk->strings, element.name)),
				   first_field, vector_get_count(&chunk->fields) - first_field };
	for (uint32_t i = first_field; i < first_field + type->field_count; i++)
		type->field_indexes[chunk->fields.items[i].id] = i;
	if (type->encoding == JFR_STRING)
		chunk->string_type = index;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_NESTING bounds the depth
static void read_element(struct jfr_chunk *chunk, struct jfr_cursor *cursor, int depth)
{
	text_t tag = blob_set_get(&chunk->strings, read_string_id(chunk, cursor));
	struct element element = read_attributes(chunk, cursor);
	uint32_t first_field = vector_get_count(&chunk->fields);
	if (depth > MAX_NESTING)
		jfr_set_error(chunk, cursor->position,
			      "the JFR metadata is nested more than %d deep", MAX_NESTING);
	for (uint64_t count = read_count(chunk, cursor); count-- && !has_failed(chunk);)
		read_element(chunk, cursor, depth + 1);

	if (TEXT_IS(tag, "class"))
		declare_type(chunk, element, first_field);
	if (TEXT_IS(tag, "field") &&
	    !vector_push(&chunk->fields,
			 (struct jfr_field){ intern_type(chunk, element.type_id),
					     look_up_name(field_names, blob_set_get(&chunk->strings,
										    element.name)),
					     element.is_array, element.is_constant }))
		reader_set_no_memory(chunk->reader);
}

/* Metadata and checkpoint events start with a time, a duration and an id or a link. */
static void skip_preamble(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	for (int i = 0; i < 3; i++)
		read_varint(chunk, cursor);
}

static void read_metadata(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	skip_preamble(chunk, cursor);
	for (uint64_t count = read_count(chunk, cursor); count-- && !has_failed(chunk);) {
		chunk->scratch.size = 0;
		read_string(chunk, cursor, &chunk->scratch, 0);
		vector_push(&chunk->string_ids,
			    blob_intern(&chunk->strings, buffer_get_text(&chunk->scratch)));
	}
	read_element(chunk, cursor, 0);
}

static void index_constants(struct jfr_chunk *chunk, struct jfr_cursor *cursor)
{
	skip_preamble(chunk, cursor);
	read_byte(chunk, cursor); /* the reason for the checkpoint */
	for (uint64_t pool_count = read_count(chunk, cursor); pool_count--;) {
		uint32_t type = jfr_find_type(chunk, read_varint(chunk, cursor));
		for (uint64_t count = read_count(chunk, cursor); count-- && !has_failed(chunk);) {
			uint32_t index = intern_constant(chunk, type, read_varint(chunk, cursor));
			if (index && !chunk->constants.items[index].offset)
				chunk->constants.items[index].offset =
					(uint32_t)(cursor->position - chunk->data);
			read_value(chunk, cursor, type, 0);
		}
	}
}

static uint64_t get_header_field(const struct jfr_chunk *chunk, size_t offset)
{
	uint64_t value;
	memcpy(&value, chunk->data + offset, sizeof(value));
	return be64toh(value);
}

size_t jfr_read_header(struct jfr_chunk *chunk, text_t data)
{
	const uint8_t *start = chunk->data = (const uint8_t *)data.data;
	if (data.size < JFR_HEADER_SIZE || !text_starts_with(data, TEXT(JFR_MAGIC))) {
		jfr_set_error(chunk, start,
			      "expected a JFR chunk header: the file is truncated or damaged");
		return 0;
	}
	uint64_t version = get_header_field(chunk, HEADER_VERSION) >> 48,
		 size = get_header_field(chunk, HEADER_CHUNK_SIZE),
		 metadata = get_header_field(chunk, HEADER_METADATA);
	int64_t frequency = (int64_t)get_header_field(chunk, HEADER_FREQUENCY);
	chunk->start_nanos = (int64_t)get_header_field(chunk, HEADER_START_NANOS);
	chunk->duration_nanos = (int64_t)get_header_field(chunk, HEADER_DURATION);
	chunk->start_ticks = get_header_field(chunk, HEADER_START_TICKS);
	chunk->ticks_per_nanosecond = (double)frequency / (double)SECOND;

	if (version != 1 && version != 2)
		jfr_set_error(chunk, start + HEADER_VERSION,
			      "JFR version %" PRIu64 " is not supported: expected 1 or 2", version);
	else if (!get_header_field(chunk, HEADER_CHECKPOINT))
		jfr_set_error(chunk, start,
			      "the JFR chunk is unfinished: stop or dump the recording first");
	else if (size > MAX_INPUT_BYTES)
		jfr_set_error(chunk, start, "JFR chunk size %" PRIu64 " is over the limit of 2 GiB",
			      size);
	else if (metadata < JFR_HEADER_SIZE || metadata >= size)
		jfr_set_error(chunk, start + HEADER_METADATA,
			      "JFR metadata offset %" PRIu64 " is outside its chunk", metadata);
	else if (frequency <= 0 || chunk->start_nanos < 0 || chunk->duration_nanos < 0 ||
		 chunk->duration_nanos > INT64_MAX - chunk->start_nanos)
		jfr_set_error(chunk, start + HEADER_START_NANOS,
			      "the JFR chunk's time range or clock frequency is invalid");
	return has_failed(chunk) ? 0 : size;
}

int jfr_open_chunk(struct jfr_chunk *chunk, text_t data)
{
	struct error *error = &chunk->reader->result.error;
	chunk->data = (const uint8_t *)data.data;
	chunk->size = data.size;
	chunk->string_type = 0;
	vector_clear(&chunk->string_ids);
	if (!blob_set_reset(&chunk->strings) || !blob_set_reset(&chunk->type_ids) ||
	    !row_set_reset(&chunk->constant_keys, 2 * sizeof(uint64_t)) ||
	    !vector_reset_zeroed(&chunk->types, 1) || !vector_reset_zeroed(&chunk->fields, 1) ||
	    !vector_reset_zeroed(&chunk->constants, 1))
		return error_set_no_memory(error);

	uint64_t type_id;
	struct jfr_cursor body,
		events = jfr_get_cursor(chunk, get_header_field(chunk, HEADER_METADATA));
	if (!jfr_next_event(chunk, &events, &type_id, &body))
		return error->code;
	if (type_id != METADATA_EVENT)
		jfr_set_error(chunk, body.position,
			      "expected the JFR metadata, not event type %" PRIu64, type_id);
	read_metadata(chunk, &body);
	for (events = jfr_get_cursor(chunk, JFR_HEADER_SIZE);
	     jfr_next_event(chunk, &events, &type_id, &body);) {
		if (type_id == CHECKPOINT_EVENT)
			index_constants(chunk, &body);
	}
	if (blob_set_has_failed(&chunk->strings) || vector_has_failed(&chunk->string_ids) ||
	    row_set_has_failed(&chunk->constant_keys))
		reader_set_no_memory(chunk->reader);
	return error->code;
}

void jfr_free_chunk(struct jfr_chunk *chunk)
{
	struct reader *reader = chunk->reader;
	reader_free_blob_set(reader, &chunk->strings);
	reader_free_vector(reader, &chunk->string_ids);
	reader_free_blob_set(reader, &chunk->type_ids);
	reader_free_vector(reader, &chunk->types);
	reader_free_vector(reader, &chunk->fields);
	reader_free_row_set(reader, &chunk->constant_keys);
	reader_free_vector(reader, &chunk->constants);
	reader_free_buffer(reader, &chunk->scratch);
}
