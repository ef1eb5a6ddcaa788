#include "producer/readers/perf_threads.h"

#include "profile/attributes.h"

static struct stackpipe_label make_number_label(struct reader *reader, text_t key, int64_t number)
{
	return (struct stackpipe_label){ .key = reader_intern(reader, key),
					 .kind = STACKPIPE_LABEL_NUMBER,
					 .number = number };
}

static uint32_t write_labels(struct reader *reader, struct perf_thread thread)
{
	struct stackpipe_label labels[3];
	size_t count = 0;
	if (thread.pid >= 0)
		labels[count++] = make_number_label(reader, TEXT(ATTRIBUTE_PID), thread.pid);
	if (thread.tid >= 0)
		labels[count++] = make_number_label(reader, TEXT("thread.id"), thread.tid);
	if (thread.name)
		labels[count++] =
			(struct stackpipe_label){ .key = reader_intern(reader, TEXT("thread.name")),
						  .text = (uint32_t)thread.name };
	return count ? stackpipe_add_labels(reader->writer, labels, count) : 0;
}

static uint32_t get_labels(struct perf_threads *threads, struct perf_thread thread)
{
	struct reader *reader = threads->table->reader;
	if (vector_is_empty(&threads->labels) &&
	    (!row_set_reset(&threads->keys, sizeof(thread)) || !vector_push(&threads->labels, 0))) {
		reader_set_no_memory(reader);
		return 0;
	}
	thread.name++; /* row 0 is all zeros, and has no labels */
	uint32_t id = ROW_INTERN(&threads->keys, &thread);
	thread.name--;
	if (id == vector_get_count(&threads->labels))
		vector_push(&threads->labels, write_labels(reader, thread));
	return id < vector_get_count(&threads->labels) ? threads->labels.items[id] : 0;
}

uint32_t perf_threads_get_root(struct perf_threads *threads, struct perf_thread thread,
			       uint32_t series)
{
	if (threads->last_root && series == threads->last_series &&
	    memcmp(&thread, &threads->last_thread, sizeof(thread)) == 0)
		return threads->last_root;
	threads->last_thread = thread;
	threads->last_series = series;
	threads->last_root =
		stack_table_get_root(threads->table, series, get_labels(threads, thread));
	return threads->last_root;
}

void perf_threads_free(struct perf_threads *threads)
{
	reader_free_row_set(threads->table->reader, &threads->keys);
	reader_free_vector(threads->table->reader, &threads->labels);
}
