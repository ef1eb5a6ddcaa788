/*
 * The framing of data in every ring. A profile is a set of tables, and a record appends bytes to
 * one.
 *
 *   part:    u32 size, with this header | u32 PART_ flags | records
 *   record:  u32 table                  | u32 size        | that many bytes
 *
 * A commit publishes one part. A live producer's profile is a single part. A blocking writer
 * splits a profile, at any byte of any record, into parts that the reader concatenates. PART_FIRST
 * discards any incomplete profile. Nothing is aligned, and integers are in host byte order.
 */
#pragma once

#include "base/buffer.h"
#include "shm/ring.h"

#define PART_FIRST 1u
#define PART_LAST 2u

struct part_header {
	uint32_t size, flags;
};

struct record_header {
	uint32_t table, size;
};

#define PART_OVERHEAD (sizeof(struct part_header) + sizeof(struct record_header))

struct part_writer {
	char *cursor, *end;
	uint32_t table; /* of the open record */
	int code;	/* the first error, as a negative errno; later writes do nothing */
	char *start;	/* of the open part, or nullptr */
	size_t record;	/* the open record's offset in it, or 0 */
	uint32_t flags;
	/*
	 * Called for a new profile, and when `required_size` more bytes do not fit. It extends or
	 * moves the open part, or seals it and opens the next, leaving more than PART_OVERHEAD
	 * bytes free.
	 */
	int (*refill)(struct part_writer *writer, size_t required_size);
};

/* Resets the writer for a new profile. */
void parts_begin(struct part_writer *writer);

void parts_append_slow_path(struct part_writer *writer, uint32_t table, const void *data,
			    size_t size);

/* Consecutive appends to one table share a record. */
ALWAYS_INLINE void parts_append(struct part_writer *writer, uint32_t table, const void *data,
				size_t size)
{
	if (likely(table == writer->table && size - 1 < (size_t)(writer->end - writer->cursor))) {
		memcpy(writer->cursor, data, size);
		writer->cursor += size;
	} else {
		parts_append_slow_path(writer, table, data, size);
	}
}

/* Ensures that the next record of `size` bytes is not split between parts. */
void parts_reserve(struct part_writer *writer, size_t size);

void parts_set_error(struct part_writer *writer, int code);

/* For `refill`: sets the open part's memory. A `used_size` of 0 starts a new part. */
void part_set_memory(struct part_writer *writer, char *start, size_t used_size, size_t capacity);

static inline size_t part_get_size(const struct part_writer *writer)
{
	return writer->start ? (size_t)(writer->cursor - writer->start) : 0;
}

/* Completes the open part's headers and returns its size. `flags` may be PART_LAST. */
size_t part_seal(struct part_writer *writer, uint32_t flags);

/* Copies the header of the next part. Returns 1, 0 if there is none, or -EPROTO. */
int part_peek_header(struct ring *ring, struct part_header *header);

/*
 * Appends the records of a part to `tables`. The part is untrusted and may be changing, so `size`
 * is the caller's checked copy. Returns 0, -EPROTO or -ENOMEM.
 */
int part_read(const char *part, size_t size, struct buffer *tables, uint32_t table_count);

/* Writes parts to a ring, and sleeps when it is full. */
struct part_stream {
	struct part_writer *parts;
	struct ring ring;
	int notify_fd;
};

/* Implements `refill` for a stream. Returns -EPIPE if the reader has disconnected. */
int part_stream_refill(struct part_stream *stream);

/* Publishes the last part. After an error, discards the part and returns that error. */
int part_stream_finish(struct part_stream *stream);
