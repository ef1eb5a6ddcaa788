#include "producer/perf/events.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "producer/perf/procfs.h"
#include "symbolizer/registers.h"

/* A sample reserves the whole size in its ring, so only low rates get the larger one. */
static constexpr uint32_t STACK_SIZE = 32 * KIB;
static constexpr uint32_t LARGE_STACK_SIZE = 60 * KIB;
static constexpr int64_t LARGE_STACK_INTERVAL = 5 * MILLISECOND;
static constexpr size_t TRACKING_RING_SIZE = 128 * KIB;
static constexpr size_t MIN_RING_SIZE = 128 * KIB;
static constexpr size_t MAX_RING_SIZE = 8 * MIB;
static constexpr size_t MAX_TOTAL_RING_SIZE = 64 * MIB;
static constexpr int64_t RING_DURATION = 200 * MILLISECOND; /* of samples that a ring should hold */
static constexpr size_t MAX_QUEUE_SIZE = 32 * MIB;

static int open_event(struct perf_event_attr *event, int target, int cpu, unsigned long flags)
{
	long fd =
		syscall(SYS_perf_event_open, event, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

static int describe_refusal(int err, const struct recorder_options *options, struct error *error)
{
	if (err == -ESRCH)
		return error_set(error, ESRCH, "process %d does not exist", options->pid);
	if (err == -ENOENT && options->cgroup)
		return error_set(error, ENOENT, "%s is not a cgroup with the perf_event controller",
				 options->cgroup);
	if (err == -EBADF && options->cgroup)
		return error_set(error, EBADF, "%s is not a cgroup", options->cgroup);
	if (err != -EACCES && err != -EPERM && err != -ENOSYS)
		return error_set(error, -err, "perf_event_open failed: %s", strerror(-err));

	struct credentials own;
	credentials_get_own(&own);
	bool is_privileged = own.capabilities & (1ull << CAP_PERFMON | 1ull << CAP_SYS_ADMIN);
	long level = read_perf_event_paranoid(),
	     max_level = options->target <= RECORD_PROCESS ? 2 : 0;
	if (err == -EACCES && !is_privileged && level > max_level)
		return error_set(
			error, EACCES,
			"perf_event_open is denied: kernel.perf_event_paranoid is %ld; set it to %ld or lower, or grant CAP_PERFMON",
			level, max_level);
	if (err == -EACCES && !is_privileged && options->target == RECORD_PROCESS)
		return error_set(
			error, EACCES,
			"perf_event_open is denied: process %d belongs to another user or is not dumpable; grant CAP_PERFMON and CAP_SYS_PTRACE",
			options->pid);
	return error_set(
		error, -err,
		"perf_event_open is denied (%s) by a seccomp filter or a security module; in a container, grant CAP_PERFMON or allow the system call",
		strerror(-err));
}

static void close_rings(struct event_set *events)
{
	VECTOR_FOR_EACH(ring, &events->rings) {
		if (ring->page)
			munmap(ring->page, ring->page->data_offset + ring->page->data_size);
		close_fd(&ring->fd);
	}
	vector_clear(&events->rings);
}

/*
 * An idle event on this process owns each ring, so the ring outlives the sampled threads. Returns
 * -ENOBUFS if the limit on locked memory is reached.
 */
static int add_ring(struct event_set *events, int cpu, size_t size, bool wakes_at_once)
{
	size_t page_size = (size_t)getpagesize();
	struct perf_event_attr owner = { .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(owner),
					 .config = PERF_COUNT_SW_DUMMY,
					 .disabled = true,
					 .exclude_kernel = true,
					 .use_clockid = true,
					 .clockid = CLOCK_MONOTONIC,
					 .watermark = true,
					 .wakeup_watermark =
						 wakes_at_once ? 1 : (uint32_t)size / 4 };
	struct event_ring *ring = vector_extend(&events->rings, 1);
	if (!ring)
		return -ENOMEM;
	*ring = (struct event_ring){ open_event(&owner, 0, cpu, 0) };
	if (ring->fd < 0)
		return ring->fd == -ENODEV ? 0 : ring->fd; /* ENODEV: the CPU is offline */
	void *page =
		mmap(nullptr, page_size + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (page == MAP_FAILED)
		return -ENOBUFS;
	ring->page = page;
	return 0;
}

/*
 * With few processes, each new mapping wakes the recorder, which opens its file at once. With many,
 * each sample does, so that only the sampled processes cost anything.
 */
static int open_rings(struct event_set *events, const struct recorder_options *options)
{
	int cpu_count = get_nprocs_conf(), err = -ENOBUFS;
	bool has_few_processes = options->target <= RECORD_PROCESS;
	size_t size = 4 * MIN_RING_SIZE,
	       sample_count = (size_t)(RING_DURATION / options->interval_nanos);
	while (size < sample_count * events->sampling.sample_stack_user && size < MAX_RING_SIZE &&
	       size * (size_t)cpu_count < MAX_TOTAL_RING_SIZE)
		size *= 2;
	for (; err == -ENOBUFS && size >= MIN_RING_SIZE; size /= 2) {
		close_rings(events);
		err = 0;
		for (int cpu = 0; !err && cpu < cpu_count; cpu++) {
			err = add_ring(events, cpu, TRACKING_RING_SIZE, has_few_processes);
			err = err ? err : add_ring(events, cpu, size, !has_few_processes);
		}
	}
	return err;
}

/* Falls back to user-space samples without privileges, and to no lost count before Linux 6.0. */
static int open_sampling_event(struct perf_event_attr *event, int target, int cpu,
			       unsigned long flags)
{
	for (;;) {
		int fd = open_event(event, target, cpu, flags);
		if (fd == -EINVAL && event->read_format)
			event->read_format = 0;
		else if ((fd == -EACCES || fd == -EPERM) && !event->exclude_kernel)
			event->exclude_kernel = event->exclude_callchain_kernel = true;
		else
			return fd;
	}
}

static int attach_to_ring(int fd, const struct event_ring *ring, int_vector *fds)
{
	if (fd < 0)
		return fd;
	if (!vector_push(fds, fd)) {
		close(fd);
		return -ENOMEM;
	}
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ? -errno : 0;
}

/* An inherited event needs a CPU, so every target has one for each. */
static int attach_target(struct event_set *events, int target, unsigned long flags)
{
	int err = 0;
	for (int cpu = 0; !err && 2u * (unsigned)cpu < vector_get_count(&events->rings); cpu++) {
		const struct event_ring *rings = &events->rings.items[2 * cpu];
		if (!rings[0].page || !rings[1].page)
			continue;
		err = attach_to_ring(open_event(&events->tracking, target, cpu, flags), &rings[0],
				     &events->tracking_fds);
		if (!err)
			err = attach_to_ring(
				open_sampling_event(&events->sampling, target, cpu, flags),
				&rings[1], &events->sampling_fds);
		err = err == -ENODEV ? 0 : err;
	}
	return err;
}

/* The threads are listed first: one that starts later inherits its creator's events. */
static int attach_threads(struct event_set *events, pid_t pid)
{
	char path[32];
	struct dirent **entries;
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	int count = scandir(path, &entries, nullptr, nullptr), err = 0;
	for (int i = 0; i < count; i++) {
		int tid = (int)strtol(entries[i]->d_name, nullptr, 10);
		if (tid && (!err || err == -ESRCH))
			err = attach_target(events, tid, 0);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	if (err && err != -ESRCH)
		return err;
	return vector_is_empty(&events->sampling_fds) ? -ESRCH : 0;
}

static void describe_events(struct event_set *events, const struct recorder_options *options)
{
	events->sampling = events->tracking = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.inherit = options->target <= RECORD_PROCESS,
		.disabled = options->target == RECORD_COMMAND,
		.enable_on_exec = options->target == RECORD_COMMAND,
	};
	struct perf_event_attr *tracking = &events->tracking, *sampling = &events->sampling;
	tracking->config = PERF_COUNT_SW_DUMMY;
	tracking->exclude_kernel = tracking->task = true;
	tracking->mmap = tracking->mmap2 = tracking->comm = tracking->comm_exec = true;

	sampling->config = PERF_COUNT_SW_CPU_CLOCK;
	sampling->sample_period = (uint64_t)options->interval_nanos;
	sampling->sample_type |=
		PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	sampling->sample_regs_user = SAMPLED_REGISTERS;
	sampling->sample_stack_user =
		options->interval_nanos < LARGE_STACK_INTERVAL ? STACK_SIZE : LARGE_STACK_SIZE;
	sampling->read_format = PERF_FORMAT_LOST;
	sampling->exclude_idle = true;
}

int event_set_open(struct event_set *events, const struct recorder_options *options,
		   struct error *error)
{
	describe_events(events, options);
	int target = options->target == RECORD_HOST ? -1 : options->pid;
	if (options->cgroup &&
	    (target = open(options->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error_set(error, errno, "cannot open cgroup %s: %m", options->cgroup);

	int err = open_rings(events, options);
	if (!err && options->target == RECORD_PROCESS)
		err = attach_threads(events, options->pid);
	else if (!err)
		err = attach_target(events, target, options->cgroup ? PERF_FLAG_PID_CGROUP : 0);
	if (options->cgroup)
		close_fd(&target);
	if (err == -ENOBUFS)
		return error_set(
			error, ENOBUFS,
			"cannot lock memory for the sample buffers; raise kernel.perf_event_mlock_kb or `ulimit -l`, or grant CAP_IPC_LOCK");
	return err ? describe_refusal(err, options, error) : 0;
}

void event_set_close(struct event_set *events)
{
	VECTOR_FOR_EACH(fd, &events->sampling_fds)
		close_fd(fd);
	VECTOR_FOR_EACH(fd, &events->tracking_fds)
		close_fd(fd);
	close_rings(events);
	vector_free(&events->sampling_fds);
	vector_free(&events->tracking_fds);
	vector_free(&events->rings);
	vector_free(&events->positions);
	buffer_free(&events->queue);
}

void event_set_enable_sampling(struct event_set *events, bool is_enabled)
{
	VECTOR_FOR_EACH(fd, &events->sampling_fds)
		ioctl(*fd, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void copy_from_ring(const struct perf_event_mmap_page *page, uint64_t position, void *copy,
			   size_t size)
{
	const char *data = (const char *)page + page->data_offset;
	size_t offset = position & (page->data_size - 1),
	       first_size = MIN(size, page->data_size - offset);
	memcpy(copy, data + offset, first_size);
	memcpy((char *)copy + first_size, data, size - first_size);
}

/* Returns the copy's offset in the queue. The unused end of a sample's stack is left out. */
static size_t enqueue_record(struct event_set *events, const struct perf_event_mmap_page *page,
			     uint64_t position, struct perf_event_header header)
{
	uint64_t used_size, stack_size = events->sampling.sample_stack_user;
	if (header.type == PERF_RECORD_SAMPLE && header.size > stack_size) {
		header.size = (uint16_t)(header.size - sizeof(used_size));
		copy_from_ring(page, position + header.size, &used_size, sizeof(used_size));
		header.size = (uint16_t)(header.size - stack_size + MIN(used_size, stack_size));
	}
	char *copy = buffer_extend(&events->queue, header.size);
	if (!copy)
		return SIZE_MAX;
	copy_from_ring(page, position, copy, header.size);
	memcpy(copy, &header, sizeof(header));
	return (size_t)(copy - events->queue.data);
}

/* A record that is still in its ring has its address, with this bit, as its offset. */
static constexpr size_t IN_RING = (size_t)1 << 63;

static struct perf_record get_record(const struct event_set *events, size_t offset)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return perf_record_from_bytes(offset & IN_RING ? (const char *)(offset & ~IN_RING)
						       : events->queue.data + offset);
}

/* Indexes the records from before `end_time`. One that wraps around is always copied. */
static void scan_ring(struct event_set *events, struct event_ring *ring, uint64_t end_time,
		      bool copies)
{
	const struct perf_event_mmap_page *page = ring->page;
	bool is_tracking = (ring - events->rings.items) % 2 == 0;
	/* Pairs with the kernel's write barrier before it stores data_head. */
	uint64_t head = page ? __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) : 0;
	for (struct perf_event_header header; ring->position < head;
	     ring->position += header.size) {
		copy_from_ring(page, ring->position, &header, sizeof(header));
		if (header.type == PERF_RECORD_LOST) {
			uint64_t count;
			copy_from_ring(page, ring->position + sizeof(header) + 8, &count,
				       sizeof(count));
			events->has_lost_tracking |= is_tracking;
			events->reported_lost_count += is_tracking ? 0 : count;
			continue;
		}
		size_t start = ring->position & (page->data_size - 1);
		size_t offset = copies || start + header.size > page->data_size
					? enqueue_record(events, page, ring->position, header)
					: IN_RING | ((size_t)page + page->data_offset + start);
		if (offset == SIZE_MAX)
			return;
		struct perf_record record = get_record(events, offset);
		struct record_position position = {
			perf_record_get_time(&record, &events->sampling), offset
		};
		if (position.time >= end_time || !vector_push(&events->positions, position))
			return;
	}
}

/* The release pairs with the kernel's load of data_tail, after which it overwrites the records. */
static void release_rings(struct event_set *events)
{
	VECTOR_FOR_EACH(ring, &events->rings) {
		if (ring->page)
			__atomic_store_n(&ring->page->data_tail, ring->position, __ATOMIC_RELEASE);
	}
}

bool event_set_read_rings(struct event_set *events)
{
	VECTOR_FOR_EACH(ring, &events->rings)
		scan_ring(events, ring, UINT64_MAX, true);
	release_rings(events);
	return events->queue.size < MAX_QUEUE_SIZE;
}

int64_t event_set_drain(struct event_set *events,
			void (*apply)(void *user, const struct perf_record *record, uint64_t time),
			void *user)
{
	/* Whatever caused a record from before `now` is in a ring by now. Later ones must wait. */
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	VECTOR_FOR_EACH(ring, &events->rings)
		scan_ring(events, ring, (uint64_t)now, false);
	record_positions_sort(&events->positions);
	VECTOR_FOR_EACH(position, &events->positions) {
		struct perf_record record = get_record(events, position->offset);
		apply(user, &record, position->time);
	}
	release_rings(events);
	vector_clear(&events->positions);
	buffer_clear(&events->queue);
	if (events->queue.capacity > MIB)
		buffer_free(&events->queue);
	return now;
}

/* The kernel writes a record of losses only before the next sample, which may never come. */
uint64_t event_set_get_lost_count(const struct event_set *events)
{
	uint64_t total = 0, values[2];
	VECTOR_FOR_EACH(fd, &events->sampling_fds)
		total += read(*fd, values, sizeof(values)) == sizeof(values) ? values[1] : 0;
	return MAX(total, events->reported_lost_count);
}
