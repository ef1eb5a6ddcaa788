#include "producer/readers/reader.h"

#include <stdio.h>

#include "producer/readers/formats.h"
#include "profile/frame_pruning.h"

/* Reports apply these patterns later, when they no longer know the file. */
static int check_frame_patterns(struct reader *reader)
{
	struct frame_pruner pruner;
	struct error error = {};
	int err = frame_pruner_init(&pruner, reader_get_string(reader, reader->info.drop_frames),
				    reader_get_string(reader, reader->info.keep_frames), &error);
	frame_pruner_free(&pruner);
	if (err != -EINVAL)
		return err ? error_set(&reader->result.error, -err, "drop_frames: %s",
				       error.message)
			   : 0;
	snprintf(reader->result.warning, sizeof(reader->result.warning),
		 "drop_frames is not applied: %s", error.message);
	return 0;
}

static int read_input(struct reader *reader, int64_t time_nanos)
{
	reader->info =
		(struct stackpipe_info){ .size = sizeof(reader->info), .time_nanos = time_nanos };
	int err = detect_format(reader);
	if (!err)
		err = reader->format->read(reader);
	return err || !reader->info.drop_frames ? err : check_frame_patterns(reader);
}

static int begin_reading(struct reader *reader, const char *path, struct stackpipe_writer *writer)
{
	reader->writer = writer;
	reader->path = path;
	reader->format = nullptr;
	reader->expected_format = find_format_by_extension(path);
	reader->result = (struct read_result){};
	vector_clear(&reader->nodes);
	return blob_set_reset(&reader->strings) ? 0 : error_set_no_memory(&reader->result.error);
}

static int finish_reading(struct reader *reader, int err)
{
	input_close(&reader->input);
	if (blob_set_has_failed(&reader->strings) || vector_has_failed(&reader->nodes))
		reader_set_no_memory(reader);
	return reader->result.error.code ? reader->result.error.code : err;
}

int read_profile(struct reader *reader, const char *path, struct stackpipe_writer *writer,
		 int64_t time_nanos)
{
	int err = begin_reading(reader, path, writer);
	if (err)
		return err;
	reader->has_time_override = time_nanos;
	err = input_open(&reader->input, path, &reader->result.error);
	if (!err)
		err = read_input(reader, time_nanos ? time_nanos : reader->input.modified_nanos);
	return finish_reading(reader, err);
}

int read_profile_from_memory(struct reader *reader, text_t content, struct stackpipe_writer *writer,
			     int64_t default_nanos)
{
	int err = begin_reading(reader, "", writer);
	if (err)
		return err;
	reader->has_time_override = false;
	err = input_open_memory(&reader->input, content, &reader->result.error);
	return finish_reading(reader, err ? err : read_input(reader, default_nanos));
}

void reader_free(struct reader *reader)
{
	input_free(&reader->input);
	json_free(&reader->json);
	blob_set_free(&reader->strings);
	vector_free(&reader->nodes);
}
