#include "supervisor/batch/merge_workers.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/channel.h"

/* The minimum work for each process that justifies starting it. */
static constexpr size_t MIN_RANGE_BYTES = 256 * KIB;
static constexpr uint32_t MIN_RANGE_FILES = 8;

struct merge_response {
	struct tally tally;
	uint64_t ids_size; /* they follow the merge in its memfd */
};

static int keep_result(void *user, uint32_t, const struct stackpipe_profile *, int memfd,
		       struct error *error)
{
	int *result = user;
	*result = dup(memfd);
	return *result < 0 ? error_set(error, errno, "cannot duplicate the merged profile's memfd")
			   : 0;
}

static int run_merge_worker(int control, void *argument)
{
	const struct merge_worker *merge_worker = argument;
	struct inputs inputs = { .files.bytes = {
					 (char *)inputs_get_file(merge_worker->plan->inputs,
								 merge_worker->start),
					 (merge_worker->end - merge_worker->start) *
						 sizeof(struct input_file) } };
	int result = -1, null_fd = open("/dev/null", O_WRONLY);
	struct summary summary;
	struct batch_plan plan = { .options = merge_worker->plan->options,
				   .inputs = &inputs,
				   .groups = &(struct batch_group){ inputs_get_count(&inputs) },
				   .group_count = 1,
				   .on_profile = keep_result,
				   .user = &result,
				   .worker_summary = &summary };
	if (null_fd < 0 || dup2(null_fd, STDERR_FILENO) < 0 || merge_worker->run_batch(&plan))
		return -ECANCELED;

	/* The main pipeline redoes a range that needs a message or depends on earlier profiles. */
	if (summary.tally.depends_on_order || summary.has_warnings || *summary.dropped_types ||
	    summary.ids.failed)
		return -ECANCELED;
	struct merge_response response = { summary.tally, summary.ids.size };
	int err = write_all(result, summary.ids.data, summary.ids.size);
	return err ? err : channel_send(control, &response, sizeof(response), result, 0);
}

static void on_response(struct watch *control)
{
	struct merge_worker *merge_worker =
		container_of(control, struct merge_worker, worker.control);
	struct merge_response response;
	struct stat status;
	ssize_t size = channel_receive(control->fd, &response, sizeof(response),
				       &merge_worker->result, MSG_DONTWAIT);
	if (size == -EAGAIN)
		return;
	worker_stop(&merge_worker->worker);
	merge_worker->state = MERGE_WORKER_FAILED;
	void *ids = size == sizeof(response) && !fstat(merge_worker->result, &status)
			    ? buffer_extend(&merge_worker->ids, response.ids_size)
			    : nullptr;
	if (ids && pread(merge_worker->result, ids, response.ids_size,
			 status.st_size - (off_t)response.ids_size) == (ssize_t)response.ids_size) {
		merge_worker->tally = response.tally;
		merge_worker->state = MERGE_WORKER_SUCCEEDED;
	}
}

static uint32_t get_range_count(const struct batch_plan *plan, uint64_t *bytes)
{
	cpu_set_t cpus;
	*bytes = 0;
	VECTOR_FOR_EACH(file, &plan->inputs->files) {
		if (!file->is_regular)
			return 1; /* a pipe cannot be read a second time */
		*bytes += file->size;
	}
	if (plan->group_count > 1 || plan->worker_summary ||
	    sched_getaffinity(0, sizeof(cpus), &cpus))
		return 1;
	uint64_t max_count =
		MIN(*bytes / MIN_RANGE_BYTES, inputs_get_count(plan->inputs) / MIN_RANGE_FILES);
	return (uint32_t)MIN(MIN(max_count, (uint64_t)CPU_COUNT(&cpus)), MAX_MERGE_WORKERS + 1);
}

void merge_workers_start(struct merge_workers *merge_workers, const struct batch_plan *plan,
			 struct loop *loop, batch_run_fn *run_batch)
{
	uint64_t total_bytes, bytes = 0;
	uint32_t range_count = get_range_count(plan, &total_bytes),
		 count = inputs_get_count(plan->inputs), previous_start = 0;
	for (uint32_t i = 0;
	     merge_workers->count + 1 < range_count && i + MIN_RANGE_FILES / 2 < count; i++) {
		const struct input_file *file = inputs_get_file(plan->inputs, i);
		if (i >= previous_start + MIN_RANGE_FILES / 2 &&
		    bytes >= total_bytes / range_count * (merge_workers->count + 1))
			merge_workers->items[merge_workers->count++] =
				(struct merge_worker){ .plan = plan,
						       .run_batch = run_batch,
						       .start = previous_start = i,
						       .result = -1 };
		bytes += file->size;
	}
	for (uint32_t i = 0; i < merge_workers->count; i++) {
		struct merge_worker *merge_worker = &merge_workers->items[i];
		struct worker_spec start = { .name = "sp-merge",
					     .main = run_merge_worker,
					     .argument = merge_worker };
		merge_worker->end = i + 1 < merge_workers->count ? merge_worker[1].start : count;
		if (worker_start(&merge_worker->worker, loop, &start, on_response))
			merge_worker->state = MERGE_WORKER_FAILED;
	}
}

void merge_workers_stop(struct merge_workers *merge_workers)
{
	for (struct merge_worker *merge_worker = merge_workers->items;
	     merge_worker < merge_workers->items + merge_workers->count; merge_worker++) {
		worker_stop(&merge_worker->worker);
		close_fd(&merge_worker->result);
		buffer_free(&merge_worker->ids);
	}
}

bool merge_worker_accept_result(const struct merge_worker *merge_worker, struct buffer *seen_ids)
{
	struct blob_set ids = {};
	bool is_usable = merge_worker->state == MERGE_WORKER_SUCCEEDED && !seen_ids->failed &&
			 blob_set_reset(&ids);
	for (size_t offset = 0; is_usable && offset < merge_worker->ids.size;
	     offset += STACKPIPE_ID_SIZE)
		is_usable = blob_intern(
			&ids, (text_t){ merge_worker->ids.data + offset, STACKPIPE_ID_SIZE });
	/* An id that an earlier range had would count twice. */
	for (size_t offset = 0; is_usable && offset < seen_ids->size; offset += STACKPIPE_ID_SIZE)
		is_usable =
			!blob_find(&ids, (text_t){ seen_ids->data + offset, STACKPIPE_ID_SIZE });
	blob_set_free(&ids);
	return is_usable && buffer_append_text(seen_ids, buffer_get_text(&merge_worker->ids));
}
