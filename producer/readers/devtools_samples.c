#include "producer/readers/devtools_samples.h"

#include <stdckdint.h>
#include <stdlib.h>

struct timed_sample {
	int64_t time;
	uint32_t index, node;
};

void devtools_samples_free(struct devtools_samples *samples, struct reader *reader)
{
	reader_free_vector(reader, &samples->keys);
	reader_free_vector(reader, &samples->times);
}

uint32_t write_thread_labels(struct reader *reader, int64_t pid, int64_t tid)
{
	struct stackpipe_label labels[] = { { .kind = STACKPIPE_LABEL_NUMBER, .number = pid },
					    { .kind = STACKPIPE_LABEL_NUMBER, .number = tid } };
	labels[0].key = reader_intern(reader, TEXT("process.pid"));
	labels[1].key = reader_intern(reader, TEXT("thread.id"));
	return stackpipe_add_labels(reader->writer, labels, ARRAY_SIZE(labels));
}

static int compare_samples(const void *left, const void *right)
{
	const struct timed_sample *a = left, *b = right;
	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

/* Returns whether `node` is in the tree. */
static bool count_hit(struct reader *reader, uint32_t node)
{
	if (node == NO_NODE)
		reader->result.unreadable++;
	else
		get_node(reader, node)->hits++;
	return node != NO_NODE;
}

/* The difference of any two times in this range fits in 64 bits. */
static bool is_time_in_range(int64_t time)
{
	return time > INT64_MIN / 2 && time < INT64_MAX / 2;
}

static int sort_by_time(struct devtools_samples *samples, const struct devtools_tree *tree,
			struct timed_sample *sorted, uint32_t count)
{
	const int64_t *times = samples->times.items;
	if (!samples->are_times_deltas && vector_get_count(&samples->times) > count)
		samples->start_nanos = *times++;

	bool is_sorted = true;
	int64_t time = samples->start_nanos;
	for (uint32_t i = 0; i < count; i++) {
		if (!is_time_in_range(time) ||
		    ckd_add(&time, samples->are_times_deltas ? time : 0, times[i]) ||
		    !is_time_in_range(time))
			return error_set(&tree->reader->result.error, EOVERFLOW,
					 "the time of sample %u does not fit in 64 bits", i + 1);
		sorted[i] =
			(struct timed_sample){ time, i,
					       tree->nodes_by_key.items[samples->keys.items[i]] };
		is_sorted &= !i || sorted[i - 1].time <= time;
	}
	if (!is_sorted)
		qsort(sorted, count, sizeof(*sorted), compare_samples);
	return 0;
}

static void write_contexts(struct devtools_samples *samples, const struct devtools_tree *tree,
			   const struct timed_sample *sorted, uint32_t count)
{
	struct reader *reader = tree->reader;
	struct stackpipe_info *info = &reader->info;
	int64_t first = sorted[0].time, last = sorted[count - 1].time, start = samples->start_nanos;
	/* Older files round their start time to seconds, and some have it on another clock. */
	if (first < start ||
	    (!samples->are_times_deltas && first - start - SECOND > info->duration_nanos))
		start = first;
	info->duration_nanos = MAX(info->duration_nanos, last - start);
	int64_t epoch_start = MAX(info->time_nanos - info->duration_nanos, 0);

	uint32_t i = 0;
	while (samples->has_covered_range && i < count && sorted[i].time <= samples->covered_until)
		i++;
	samples->duplicate_count = i;
	if (i == count)
		return;
	samples->has_covered_range = true;
	samples->covered_until = last;

	int64_t mean_gap = count > 1 ? (last - first) / (count - 1) : 0;
	if (count > 1) {
		info->interval = MAX(mean_gap, 1);
		info->flags |= STACKPIPE_EXACT_INTERVAL;
	}
	for (; i < count; i++) {
		int64_t wall = i + 1 < count ? sorted[i + 1].time - sorted[i].time : mean_gap;
		struct stackpipe_context context = {
			.node = devtools_tree_get_written_id(tree, sorted[i].node),
			.labels = samples->labels,
			.timestamp_nanos = MAX(epoch_start + (sorted[i].time - start), 1),
			.wall_nanos = wall || count == 1 ? wall : STACKPIPE_NO_WALL,
		};
		if (count_hit(reader, sorted[i].node))
			stackpipe_add_contexts(reader->writer, &context, 1);
	}
}

int devtools_samples_write(struct devtools_samples *samples, const struct devtools_tree *tree)
{
	struct reader *reader = tree->reader;
	struct error *error = &reader->result.error;
	uint32_t count = vector_get_count(&samples->keys),
		 time_count = vector_get_count(&samples->times);
	if (vector_has_failed(&samples->keys) || vector_has_failed(&samples->times))
		return error_set_no_memory(error);
	reader->info.kind = STACKPIPE_TIME;
	reader->info.flags |= STACKPIPE_REMOVE_IDLE;
	reader->info.duration_nanos = MAX(samples->end_nanos - samples->start_nanos, 0);
	if (!count || !time_count) {
		VECTOR_FOR_EACH(key, &samples->keys)
			count_hit(reader, tree->nodes_by_key.items[*key]);
		return 0;
	}
	if (time_count < count || time_count > count + 1)
		return error_set(error, EINVAL, "the profile has %u samples but %u \"%s\"", count,
				 time_count,
				 samples->are_times_deltas ? "timeDeltas" : "timestamps");

	struct timed_sample *sorted = calloc(count, sizeof(*sorted));
	int err = sorted ? sort_by_time(samples, tree, sorted, count) : error_set_no_memory(error);
	if (!err)
		write_contexts(samples, tree, sorted, count);
	free(sorted);
	return err;
}
