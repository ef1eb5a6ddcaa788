#include "producer/readers/reader_state.h"

#include <stdckdint.h>

void reader_add_sample_type(struct reader *reader, uint32_t type, uint32_t unit)
{
	if (reader->adjust_sample_type) {
		struct stackpipe_value_type adjusted = { type, unit };
		reader->adjust_sample_type(reader, &adjusted);
		type = adjusted.type;
		unit = adjusted.unit;
	}
	if (!type && !unit)
		unit = reader_intern(reader, TEXT("count"));
	stackpipe_add_sample_type(reader->writer,
				  type ? type : reader_intern(reader, TEXT("samples")), unit);
}

void reader_set_time_range(struct reader *reader, int64_t start_nanos, int64_t duration_nanos)
{
	reader->info.duration_nanos = MAX(duration_nanos, 0);
	if (start_nanos <= 0 || reader->has_time_override)
		return;
	reader->info.start_time_nanos = start_nanos;
	if (ckd_add(&reader->info.time_nanos, start_nanos, reader->info.duration_nanos))
		error_record(&reader->result.error, EOVERFLOW,
			     "start time %lld ns plus duration %lld ns does not fit in 64 bits",
			     (long long)start_nanos, (long long)duration_nanos);
}

void reader_set_no_memory(struct reader *reader)
{
	error_clear(&reader->result.error);
	error_record(&reader->result.error, ENOMEM, "out of memory");
}

void reader_free_buffer(struct reader *reader, struct buffer *buffer)
{
	if (buffer->failed)
		reader_set_no_memory(reader);
	buffer_free(buffer);
}

void reader_free_row_set(struct reader *reader, struct row_set *set)
{
	if (row_set_has_failed(set))
		reader_set_no_memory(reader);
	row_set_free(set);
}

void reader_free_blob_set(struct reader *reader, struct blob_set *set)
{
	if (blob_set_has_failed(set))
		reader_set_no_memory(reader);
	blob_set_free(set);
}

void label_list_add(struct reader *reader, struct label_list *list, struct stackpipe_label label)
{
	if (list->count < ARRAY_SIZE(list->items))
		list->items[list->count++] = label;
	else
		error_record(&reader->result.error, E2BIG,
			     "a sample has more labels than the limit of %d", STACKPIPE_MAX_LABELS);
}
