#include "producer/readers/worker.h"

#include "base/heap.h"
#include "producer/client/writer.h"
#include "shm/channel.h"

/* A writer that waits for space, and commits a large profile in parts. */
struct stream_writer {
	struct stackpipe_writer writer;
	struct part_stream stream;
};

static int refill_stream(struct part_writer *parts, size_t)
{
	return part_stream_refill(&container_of(parts, struct stream_writer, writer.parts)->stream);
}

static int finish_profile(struct stackpipe_writer *writer)
{
	int err = part_stream_finish(&container_of(writer, struct stream_writer, writer)->stream);
	writer_reset(writer);
	return err;
}

static int read_input(const struct reader_setup *setup, struct reader *reader,
		      struct stackpipe_writer *writer, uint32_t index)
{
	bool failed = setup->read_input(setup, index, reader, writer);
	int err = channel_send(setup->control, &reader->result, sizeof(reader->result), -1, 0);
	if (!failed && !err)
		return stackpipe_commit(writer, &reader->info);
	stackpipe_abort(writer);
	return err;
}

int reader_main(const struct reader_setup *setup)
{
	if (setup->largest_size >= 2 * MIB)
		prefer_huge_heap(MIN(4 * setup->largest_size, GIB));

	static struct reader reader;
	reader.required_sample_type = setup->sample_type;
	reader.reads_line_hits = setup->reads_line_hits;
	reader.keeps_timeline = setup->keeps_timeline;
	static struct stream_writer out;
	struct stackpipe_writer *writer = &out.writer;
	writer->parts.refill = refill_stream;
	writer->finish = finish_profile;
	writer_reset(writer);
	out.stream = (struct part_stream){ .parts = &writer->parts, .notify_fd = setup->notify_fd };

	int err = ring_map(&out.stream.ring, setup->ring, RING_WRITER);
	for (struct input_range range = {}; !err && range.end < setup->inputs_get_count;) {
		ssize_t size = channel_receive(setup->control, &range, sizeof(range), nullptr, 0);
		err = size < 0 ? (int)size : 0;
		for (uint32_t i = range.start; !err && i < range.end; i++)
			err = read_input(setup, &reader, writer, i);
	}
	return err;
}
