/* The state of reading one file, and the helpers that every input format uses. */
#pragma once

#include <stackpipe/writer.h>

#include "base/intern.h"
#include "base/json.h"
#include "producer/readers/input.h"

/* The error code for a readable file that is in no known profile format. */
static constexpr int NOT_A_PROFILE = ENOMSG;

struct read_result {
	struct error error;
	uint64_t unreadable; /* the number of samples that were omitted as unreadable */
	uint64_t unreadable_lines, first_unreadable_line;
	char warning[ERROR_MESSAGE_SIZE]; /* what else was omitted and why, or "" */
};

typedef VECTOR(struct stackpipe_node) node_vector;

/* A zeroed reader is ready for use, and reuses its memory for each file. */
struct reader {
	/* Set by the caller: the type to keep if a file has too many. May be nullptr. */
	const char *required_sample_type;
	bool reads_line_hits; /* also set by the caller, for --lines */
	bool keeps_timeline;  /* for --sample-per-context; otherwise equal samples may be summed */
	text_t jfr_labels; /* the `labels` part that Pyroscope's Java SDK sends with a JFR file */
	/* May be set by the caller. `type->type` is 0 if the file names none. */
	void (*adjust_sample_type)(struct reader *reader, struct stackpipe_value_type *type);

	struct stackpipe_writer *writer;
	struct stackpipe_info info; /* for stackpipe_commit() */
	struct read_result result;
	bool has_time_override;
	const char *path;
	const struct input_format *format;
	const struct input_format *expected_format; /* by the file's extension, or nullptr */

	struct input input;
	struct json json;
	struct blob_set strings; /* with the same ids as in the writer */
	node_vector nodes;
};

/* Returns the writer's id for `text`, and adds it to the writer the first time. */
static inline uint32_t reader_intern(struct reader *reader, text_t text)
{
	uint32_t count = blob_set_get_count(&reader->strings),
		 id = blob_intern(&reader->strings, text);
	if (id == count)
		stackpipe_add_string(reader->writer, text.data, text.size);
	return id;
}

/* Valid until the next reader_intern(). */
static inline text_t reader_get_string(const struct reader *reader, uint32_t id)
{
	return blob_set_get(&reader->strings, id);
}

/* A `type` of 0 means "samples", and then a `unit` of 0 means "count". */
void reader_add_sample_type(struct reader *reader, uint32_t type, uint32_t unit);

/* Sets the duration, and the start time unless the caller of read_profile() gave a time. */
void reader_set_time_range(struct reader *reader, int64_t start_nanos, int64_t duration_nanos);

/* Records -ENOMEM in place of any earlier error, which the missing data may have caused. */
void reader_set_no_memory(struct reader *reader);

/* Each frees a container, and records -ENOMEM if one of its allocations failed. */
void reader_free_buffer(struct reader *reader, struct buffer *buffer);
void reader_free_row_set(struct reader *reader, struct row_set *set);
void reader_free_blob_set(struct reader *reader, struct blob_set *set);
#define reader_free_vector(reader, vector) reader_free_buffer(reader, &(vector)->bytes)

struct label_list {
	size_t count;
	struct stackpipe_label items[STACKPIPE_MAX_LABELS];
};

/* Records an error if `list` is full. */
void label_list_add(struct reader *reader, struct label_list *list, struct stackpipe_label label);
