#include "storage/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define RESULT_PENDING (-ECANCELED)
#define CURRENT_OFFSET UINT64_MAX

void disk_init(struct disk *disk)
{
	disk->has_ring = io_uring_queue_init(DISK_MAX_OPERATIONS, &disk->ring, 0) == 0;
}

static void prepare_submission(struct io_uring_sqe *entry, struct disk_operation *operation)
{
	if (operation->kind == DISK_WRITE)
		io_uring_prep_write(entry, operation->fd, operation->data,
				    (unsigned)operation->size, CURRENT_OFFSET);
	else if (operation->kind == DISK_SYNC)
		io_uring_prep_fsync(entry, operation->fd, 0);
	else
		io_uring_prep_linkat(entry, operation->fd, operation->data, operation->fd,
				     operation->name, AT_SYMLINK_FOLLOW);
	io_uring_sqe_set_data(entry, operation);
}

static void record_completion(struct disk_operation *operation, int result)
{
	if (operation->kind == DISK_WRITE && result >= 0) {
		operation->data += result;
		operation->size -= (size_t)result;
		result = operation->size ? RESULT_PENDING : 0;
	}
	/* An older kernel lacks the operation, or requires a retry. */
	bool needs_retry =
		result == -EINVAL || result == -EOPNOTSUPP || result == -EAGAIN || result == -EINTR;
	operation->result = needs_retry ? RESULT_PENDING : result;
}

static void run_in_ring(struct disk *disk, struct disk_operation *operations, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct io_uring_sqe *entry = io_uring_get_sqe(&disk->ring);
		prepare_submission(entry, &operations[i]);
		if (i + 1 < count && operations[i + 1].is_chained)
			entry->flags |= IOSQE_IO_LINK;
	}

	int submitted = io_uring_submit_and_wait(&disk->ring, (unsigned)count);
	for (int completed = 0; completed < submitted;) {
		struct io_uring_cqe *completion;
		if (io_uring_wait_cqe(&disk->ring, &completion))
			continue;
		record_completion(io_uring_cqe_get_data(completion), completion->res);
		io_uring_cqe_seen(&disk->ring, completion);
		completed++;
	}
	if (submitted != (int)count) {
		io_uring_queue_exit(&disk->ring);
		disk->has_ring = false;
	}
}

static int run_system_call(struct disk_operation *operation)
{
	if (operation->kind == DISK_SYNC)
		return fsync(operation->fd) ? -errno : 0;
	if (operation->kind == DISK_LINK)
		return linkat(operation->fd, operation->data, operation->fd, operation->name,
			      AT_SYMLINK_FOLLOW)
			       ? -errno
			       : 0;

	return write_all(operation->fd, operation->data, operation->size);
}

void disk_run(struct disk *disk, struct disk_operation *operations, size_t count)
{
	size_t chain_count = 0;
	for (size_t i = 0; i < count; i++) {
		operations[i].result = RESULT_PENDING;
		chain_count += !operations[i].is_chained;
	}
	/* A single chain gains no concurrency from the switch to a kernel thread. */
	if (disk->has_ring && chain_count > 1)
		run_in_ring(disk, operations, count);

	/* Runs the operations that io_uring did not complete. */
	for (size_t i = 0; i < count; i++) {
		if (operations[i].is_chained && operations[i - 1].result)
			operations[i].result = operations[i - 1].result;
		else if (operations[i].result == RESULT_PENDING)
			operations[i].result = run_system_call(&operations[i]);
	}
}
