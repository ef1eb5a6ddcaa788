#include "shm/parts.h"

#include "shm/channel.h"

static constexpr uint32_t NO_TABLE = UINT32_MAX;
/* A smaller part does not justify the cost of a notification. */
static constexpr size_t MIN_PART_SIZE = 16 * KIB;

void parts_begin(struct part_writer *writer)
{
	*writer = (struct part_writer){
		.table = NO_TABLE,
		.flags = PART_FIRST,
		.refill = writer->refill,
	};
}

static void close_record(struct part_writer *writer)
{
	if (writer->record) {
		struct record_header header = {
			writer->table,
			(uint32_t)(part_get_size(writer) - writer->record - sizeof(header)),
		};
		memcpy(writer->start + writer->record, &header, sizeof(header));
	}
	writer->record = 0;
	writer->table = NO_TABLE;
}

void parts_set_error(struct part_writer *writer, int code)
{
	if (!writer->code)
		writer->code = code;
	writer->record = 0;
	writer->table = NO_TABLE;
}

void parts_reserve(struct part_writer *writer, size_t size)
{
	close_record(writer);
	size += sizeof(struct record_header);
	if (!writer->code && size > (size_t)(writer->end - writer->cursor))
		writer->code = writer->refill(writer, size + sizeof(struct part_header));
}

void parts_append_slow_path(struct part_writer *writer, uint32_t table, const void *data,
			    size_t size)
{
	while (size) {
		parts_reserve(writer, size);
		if (writer->code)
			return;

		writer->table = table;
		writer->record = part_get_size(writer);
		writer->cursor += sizeof(struct record_header);
		size_t chunk_size = MIN(size, (size_t)(writer->end - writer->cursor));
		memcpy(writer->cursor, data, chunk_size);
		writer->cursor += chunk_size;
		data = (const char *)data + chunk_size;
		size -= chunk_size;
	}
}

void part_set_memory(struct part_writer *writer, char *start, size_t used_size, size_t capacity)
{
	writer->cursor = start + MAX(used_size, sizeof(struct part_header));
	writer->start = start;
	writer->end = start + capacity;
}

size_t part_seal(struct part_writer *writer, uint32_t flags)
{
	close_record(writer);
	struct part_header header = { (uint32_t)part_get_size(writer), writer->flags | flags };
	memcpy(writer->start, &header, sizeof(header));
	writer->start = writer->cursor = writer->end = nullptr;
	writer->flags = 0;
	return header.size;
}

static void copy_once(void *destination, const void *source, size_t size)
{
	memcpy(destination, source, size);
	/* Stops the compiler from reloading `source` in place of the validated copy. */
	__asm__ volatile("" : : "r"(destination) : "memory");
}

int part_peek_header(struct ring *ring, struct part_header *header)
{
	int64_t available = ring_get_available_size(ring);
	if (available <= 0)
		return (int)available;
	copy_once(header, ring_get_pointer(ring, ring->position), sizeof(*header));
	return header->size < sizeof(*header) || header->size > available ? -EPROTO : 1;
}

int part_read(const char *part, size_t size, struct buffer *tables, uint32_t table_count)
{
	for (size_t offset = sizeof(struct part_header); offset < size;) {
		struct record_header header;
		if (size - offset < sizeof(header))
			return -EPROTO;
		copy_once(&header, part + offset, sizeof(header));
		offset += sizeof(header);
		if (header.table >= table_count || header.size > size - offset)
			return -EPROTO;
		if (!buffer_append(&tables[header.table], part + offset, header.size))
			return -ENOMEM;
		offset += header.size;
	}
	return 0;
}

static int publish_part(struct part_stream *stream, uint32_t flags)
{
	ring_end(&stream->ring, part_seal(stream->parts, flags));
	return notification_send(stream->notify_fd) ? 0 : -EPIPE;
}

int part_stream_refill(struct part_stream *stream)
{
	struct ring *ring = &stream->ring;
	int err = stream->parts->start ? publish_part(stream, 0) : 0;
	for (bool is_notification_requested = false; !err;
	     is_notification_requested = !is_notification_requested) {
		ring_begin(ring);
		uint64_t capacity = ring_get_free_size(ring);
		if (capacity >= MIN_PART_SIZE) {
			/*
			 * At most half of the ring, so that writer and reader can work
			 * concurrently.
			 */
			part_set_memory(stream->parts, ring_get_pointer(ring, ring->position), 0,
					MIN(capacity, ring->capacity / 2));
			break;
		}
		ring_end(ring, 0);
		if (!is_notification_requested)
			ring_request_notification(ring);
		else if (!notification_wait(stream->notify_fd))
			err = -EPIPE;
	}
	return err;
}

int part_stream_finish(struct part_stream *stream)
{
	if (!stream->parts->code)
		return publish_part(stream, PART_LAST);
	ring_end(&stream->ring, 0);
	return stream->parts->code;
}
