/*
 * The syntax of one chunk of a Java Flight Recorder file. A chunk is a header and a sequence of
 * events. One event is the metadata, which declares the fields of every type, and checkpoint events
 * hold the constants that other values refer to by key.
 *
 * The first error is recorded in the reader's result, with its offset. Later reads return zeros.
 */
#pragma once

#include "producer/readers/reader_state.h"

#define JFR_MAGIC "FLR\0"
static constexpr size_t JFR_HEADER_SIZE = 68;

/* The fields that profiles need. jfr_chunk.c maps the declared names to these. */
enum jfr_field_id {
	JFR_IGNORED,
	JFR_START_TIME,
	JFR_DURATION,
	JFR_SIZE,
	JFR_TLAB_SIZE,
	JFR_SAMPLE_COUNT,
	JFR_THREAD,
	JFR_STATE,
	JFR_OBJECT_CLASS,
	JFR_STACK_TRACE,
	JFR_TRUNCATED,
	JFR_FRAMES,
	JFR_METHOD,
	JFR_LINE,
	JFR_TYPE,
	JFR_DESCRIPTOR,
	JFR_ID,
	JFR_NAME,
	JFR_VALUE,
	JFR_OS_NAME,
	JFR_OS_THREAD_ID,
	JFR_CONTEXT_ID,
	JFR_SPAN_ID,
	JFR_SPAN_NAME,
	JFR_TRACE_ID_HIGH,
	JFR_TRACE_ID_LOW,
	JFR_FIELD_COUNT,
};

enum jfr_encoding : uint8_t {
	JFR_STRUCT,
	JFR_VARINT,
	JFR_BYTE,
	JFR_FLOAT,
	JFR_DOUBLE,
	JFR_STRING
};

struct jfr_field {
	uint32_t type;
	uint8_t id; /* enum jfr_field_id */
	bool is_array, is_constant;
};

struct jfr_type {
	uint32_t name; /* in `strings` */
	enum jfr_encoding encoding;
	uint32_t first_field, field_count;
	uint32_t field_indexes[JFR_FIELD_COUNT]; /* in `fields`, or 0 if absent */
};

struct jfr_constant {
	uint32_t type, offset;		 /* `offset` is 0 if the chunk does not define it */
	uint32_t cache_key, cache_value; /* for the caller; initially 0 */
};

/* A decoded struct. A value is an integer, a constant's key, or the offset of other content. */
struct jfr_record {
	uint32_t type;
	uint64_t values[JFR_FIELD_COUNT];
};

struct jfr_cursor {
	const uint8_t *position, *end;
};

/* Starts zeroed but for `reader`, and reuses its memory for each chunk. */
struct jfr_chunk {
	struct reader *reader;
	uint64_t file_offset; /* set by the caller, for error messages */
	const uint8_t *data;
	size_t size;
	int64_t start_nanos, duration_nanos;
	uint64_t start_ticks;
	double ticks_per_nanosecond;

	struct blob_set strings; /* of the metadata */
	u32_vector string_ids;
	struct blob_set type_ids; /* from the file's id to the index in `types` */
	VECTOR(struct jfr_type) types;
	VECTOR(struct jfr_field) fields;
	uint32_t string_type;
	struct row_set constant_keys; /* from a type and a key to the index in `constants` */
	VECTOR(struct jfr_constant) constants;
	struct buffer scratch;
};

/* Returns the size of the chunk whose header starts `data`, or 0 after recording an error. */
size_t jfr_read_header(struct jfr_chunk *chunk, text_t data);

/* Reads the metadata and indexes the constants. `data` must outlive the use of `chunk`. */
[[nodiscard]] int jfr_open_chunk(struct jfr_chunk *chunk, text_t data);
void jfr_free_chunk(struct jfr_chunk *chunk);

PRINTF(3)
void jfr_set_error(struct jfr_chunk *chunk, const uint8_t *position, const char *format, ...);

static inline struct jfr_cursor jfr_get_cursor(const struct jfr_chunk *chunk, uint64_t offset)
{
	return (struct jfr_cursor){ chunk->data + offset, chunk->data + chunk->size };
}

/* Returns the index of the type that the file calls `id`, or 0. */
uint32_t jfr_find_type(const struct jfr_chunk *chunk, uint64_t id);

/* Takes the next event from `events`. Returns false at the end, and after an error. */
bool jfr_next_event(struct jfr_chunk *chunk, struct jfr_cursor *events, uint64_t *type_id,
		    struct jfr_cursor *body);

/* Stores the fields that `record->type` has, and leaves the other values unchanged. */
void jfr_read_record(struct jfr_chunk *chunk, struct jfr_cursor *cursor, struct jfr_record *record);

/* Returns the element count of an array of structs, and sets the arguments to read the first. */
uint64_t jfr_open_array(struct jfr_chunk *chunk, const struct jfr_record *record,
			enum jfr_field_id id, struct jfr_cursor *cursor, uint32_t *element_type);

/* Returns the index of the constant that a field refers to, or 0 if there is none. */
uint32_t jfr_find_constant(struct jfr_chunk *chunk, const struct jfr_record *record,
			   enum jfr_field_id id);

/* Appends a field that is a string, or a constant that wraps one, as UTF-8. */
void jfr_append_text(struct jfr_chunk *chunk, const struct jfr_record *record, enum jfr_field_id id,
		     struct buffer *out);
