#include "producer/perf/recorder.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/log.h"
#include "base/values.h"
#include "producer/perf/events.h"
#include "producer/perf/procfs.h"
#include "producer/perf/profile_writer.h"
#include "producer/perf/publisher.h"

static constexpr int64_t EXITED_PROCESS_LIFETIME = SECOND / 4;
static constexpr int64_t BUSY_POLL_INTERVAL = 100 * MILLISECOND;
static constexpr size_t MAX_COLLECTED_SIZE = 16 * MIB; /* a period ends early at this size */

enum {
	POLL_STOP,
	POLL_PROCESS,
	POLL_FIRST_RING
};

struct recorder {
	struct recorder_options options;
	struct event_set events;
	struct procfs_table procfs;
	struct collector collector;
	struct profile_writer profile;
	struct blob_set strings;
	struct publisher publisher;
	struct resolver_waiter waiter;
	VECTOR(struct pollfd) poll_fds;

	int64_t clock_offset; /* from the monotonic clock to the time since the epoch */
	int64_t period_start, drain_time, next_publisher_poll; /* monotonic */
	uint32_t max_binary_count, binary_allowance; /* a period ends early to close files */
	bool has_process_changes, is_paused, is_stopping;
	struct recorder_report report;
};

static bool is_skipped(const struct recorder *recorder, const struct process *process)
{
	return recorder->options.skips_node && process->runtime == STACKPIPE_FRAME_V8JS;
}

/* Opens the files while the process is alive, in case they are deleted before it is sampled. */
static void open_mappings(struct recorder *recorder, struct process *process, int64_t time)
{
	struct process_table *table = &recorder->procfs.table;
	if (is_skipped(recorder, process) ||
	    !(process = table->source->inspect(table, process, time)))
		return;
	VECTOR_FOR_EACH(mapping, &process->mappings) {
		if (mapping->file)
			process_open_mapping(table, process, mapping);
	}
}

static void apply_sample(struct recorder *recorder, const struct perf_record *record, int64_t time)
{
	struct process_table *table = &recorder->procfs.table;
	struct perf_sample sample;
	/* A task in another PID namespace has the id 0, and one that is reaped has -1. */
	if (!perf_sample_parse(&sample, record, &recorder->events.sampling) ||
	    (pid_t)sample.pid <= 0 || sample.pid == recorder->procfs.ancestor_pid)
		return;
	struct process *process = process_table_get(table, sample.pid);
	if (process && !is_skipped(recorder, process) &&
	    (process = table->source->inspect(table, process, time)))
		collector_add_sample(&recorder->collector, process, &sample, 0, time);
}

static void apply_record(void *user, const struct perf_record *record, uint64_t monotonic_time)
{
	struct recorder *recorder = user;
	int64_t time = (int64_t)monotonic_time + recorder->clock_offset;
	if (record->type == PERF_RECORD_SAMPLE) {
		apply_sample(recorder, record, time);
		return;
	}
	struct process *process = process_table_apply(&recorder->procfs.table, record, time);
	recorder->has_process_changes |= process != nullptr;
	recorder->report.has_skipped_node |= process && is_skipped(recorder, process);
	if (process && record->type == PERF_RECORD_MMAP2 &&
	    recorder->options.target <= RECORD_PROCESS)
		open_mappings(recorder, process, time);
}

static bool is_alive(const struct process *process)
{
	return process->pid && (!kill((pid_t)process->pid, 0) || errno == EPERM);
}

static void remove_process(struct recorder *recorder, struct process *process)
{
	if (process->perf_map)
		binary_refresh_perf_map(process->perf_map);
	if (process->runtime_mask & recorder->options.temporary_perf_maps && !is_alive(process)) {
		char path[32];
		snprintf(path, sizeof(path), "/tmp/perf-%u.map", process->pid);
		unlink(path);
	}
	process_table_remove(&recorder->procfs.table, process);
}

/* A process whose other threads still run is read from /proc again at its next sample. */
static void remove_exited_processes(struct recorder *recorder, int64_t exited_before)
{
	for (struct process *process = TAILQ_FIRST(&recorder->procfs.table.exited), *next;
	     process && process->exit_nanos < exited_before; process = next) {
		next = TAILQ_NEXT(process, in_table);
		remove_process(recorder, process);
	}
}

/*
 * Stops the timer interrupts while only Node runs. An exec enables the new program's own events, so
 * no sample is missed while this catches up.
 */
static void pause_for_node(struct recorder *recorder)
{
	bool has_node = false, has_other = false;
	const struct process *process;
	TAILQ_FOREACH(process, &recorder->procfs.table.running, in_table) {
		if (process->pid != recorder->procfs.ancestor_pid)
			*(is_skipped(recorder, process) ? &has_node : &has_other) = true;
	}
	bool is_paused = has_node && !has_other;
	if (is_paused || recorder->is_paused)
		event_set_enable_sampling(&recorder->events, !is_paused);
	recorder->is_paused = is_paused;
}

static void drain_events(struct recorder *recorder)
{
	int64_t now = clock_get_nanos(CLOCK_REALTIME);
	recorder->clock_offset = now - clock_get_nanos(CLOCK_MONOTONIC);
	recorder->drain_time = event_set_drain(&recorder->events, apply_record, recorder);
	remove_exited_processes(recorder, now - EXITED_PROCESS_LIFETIME);
	if (recorder->options.skips_node && recorder->has_process_changes && !recorder->is_stopping)
		pause_for_node(recorder);
	recorder->has_process_changes = false;
	struct process *process;
	if (recorder->events.has_lost_tracking) {
		TAILQ_FOREACH(process, &recorder->procfs.table.running, in_table)
			process->has_all_mappings = false;
	}
	recorder->events.has_lost_tracking = false;
}

/* Keeps the rings from filling while a binary is symbolized. */
static void wait_until_readable(struct resolver_waiter *waiter, int fd)
{
	struct recorder *recorder = container_of(waiter, struct recorder, waiter);
	struct pollfd *fds = recorder->poll_fds.items, saved = fds[POLL_PROCESS];
	fds[POLL_PROCESS] = (struct pollfd){ fd, POLLIN };
	while (!fds[POLL_PROCESS].revents && event_set_read_rings(&recorder->events))
		poll(fds + POLL_PROCESS, vector_get_count(&recorder->poll_fds) - POLL_PROCESS, -1);
	fds[POLL_PROCESS] = saved;
}

static struct stackpipe_value_type add_sample_type(struct profile_writer *profile, text_t name,
						   text_t unit)
{
	struct stackpipe_value_type type = { profile_writer_add_string(profile, name) };
	type.unit = profile_writer_add_string(profile, unit);
	stackpipe_add_sample_type(profile->writer, type.type, type.unit);
	return type;
}

/* Returns the period's type. */
static struct stackpipe_value_type write_samples(struct profile_writer *profile,
						 const uint32_t *samples, size_t count)
{
	add_sample_type(profile, TEXT("samples"), TEXT("count"));
	struct stackpipe_value_type period_type =
		add_sample_type(profile, TEXT("cpu"), TEXT("nanoseconds"));
	for (size_t i = 0; i < count; i++)
		profile_writer_add_program_mapping(profile, samples[i]);
	for (size_t i = 0; i < count; i++) {
		const struct sample_total *total = &profile->collector->totals.items[samples[i]];
		profile_writer_add_sample(profile, samples[i],
					  (int64_t[]){ total->count, total->period_sum });
	}
	return period_type;
}

/* `process` is the only one among `samples`, or else nullptr. */
static void publish_profile(struct recorder *recorder, const struct process *process,
			    const uint32_t *samples, size_t count, struct stackpipe_info info)
{
	static const struct process no_process;
	const struct process *first =
		count ? collector_get_sample_process(&recorder->collector, *samples) : &no_process;
	const struct handshake_request *names = &first->identity.handshake_request;
	bool is_continuous = recorder->options.is_continuous;
	struct publisher_connection *connection = publisher_connect(
		&recorder->publisher, is_continuous ? first->uid : geteuid(),
		*names->service ? names->service : first->name.text, names->service_version);
	if (!connection)
		return;
	struct stackpipe_writer *writer = stackpipe_begin(connection->producer);
	bool is_ready = blob_set_reset(&recorder->strings) &&
			!profile_writer_begin(&recorder->profile, writer);
	if (is_ready) {
		info.period_type = write_samples(&recorder->profile, samples, count);
		if (process)
			profile_writer_add_resource(&recorder->profile, process);
		struct utsname host;
		if (!uname(&host))
			add_text_attribute(writer, "host.name", host.nodename);
	}
	if (!is_ready || profile_writer_has_failed(&recorder->profile)) {
		stackpipe_abort(writer);
		writer = nullptr;
	}
	publisher_commit(&recorder->publisher, connection, writer, &info);
}

static int compare_by_process(const void *a, const void *b, void *collector)
{
	const uint32_t *left = a, *right = b;
	uint32_t left_process = collector_get_sample_process(collector, *left)->user_id;
	uint32_t right_process = collector_get_sample_process(collector, *right)->user_id;
	if (left_process != right_process)
		return left_process < right_process ? -1 : 1;
	return *left < *right ? -1 : 1;
}

/* A process is known to be Node only once it has mapped its binary, so it is skipped here too. */
static void list_samples(struct recorder *recorder, u32_vector *samples)
{
	struct collector *collector = &recorder->collector;
	for (uint32_t id = 1; id < vector_get_count(&collector->totals); id++) {
		const struct sample_total *total = &collector->totals.items[id];
		if (is_skipped(recorder, collector_get_sample_process(collector, id)) ||
		    !vector_push(samples, id))
			continue;
		recorder->report.sample_count += (uint64_t)total->count;
		recorder->report.truncated_count +=
			total->is_truncated ? (uint64_t)total->count : 0;
	}
	if (!vector_is_empty(samples))
		qsort_r(samples->items, vector_get_count(samples), sizeof(uint32_t),
			compare_by_process, collector);
}

static void publish_samples(struct recorder *recorder, struct stackpipe_info info)
{
	struct collector *collector = &recorder->collector;
	u32_vector samples = {};
	list_samples(recorder, &samples);
	uint32_t count = vector_get_count(&samples);
	if (count)
		collector_resolve_frames(collector, &recorder->waiter);
	for (uint32_t start = 0, end = 0; start < count; start = end) {
		const struct process *process =
			collector_get_sample_process(collector, samples.items[start]);
		while (end < count &&
		       collector_get_sample_process(collector, samples.items[end]) == process)
			end++;
		if (!recorder->options.is_continuous && end < count) {
			process = nullptr;
			end = count;
		}
		publish_profile(recorder, process, samples.items + start, end - start, info);
		event_set_read_rings(&recorder->events);
	}
	vector_free(&samples);
	/* A program that ran too briefly to be sampled still has a profile. */
	if (recorder->is_stopping && !recorder->options.is_continuous &&
	    !recorder->report.sample_count)
		publish_profile(recorder, nullptr, nullptr, 0, info);
}

/* The record of an exit can be lost, or not sent for a process that left the cgroup. */
static void sweep_tables(struct recorder *recorder)
{
	struct process_table *table = &recorder->procfs.table;
	for (struct process *process = TAILQ_FIRST(&table->running), *next; process;
	     process = next) {
		next = TAILQ_NEXT(process, in_table);
		if (!is_alive(process))
			process_table_mark_exited(table, process, clock_get_nanos(CLOCK_REALTIME));
	}
	process_table_clear_threads(table);
	binary_set_sweep(&table->binaries);
	recorder->max_binary_count = table->binaries.count + recorder->binary_allowance;
}

static void end_period(struct recorder *recorder)
{
	int64_t now = recorder->drain_time;
	recorder->publisher.has_logged_error = false;
	publish_samples(recorder,
			(struct stackpipe_info){ .size = sizeof(struct stackpipe_info),
						 .kind = STACKPIPE_STACKS,
						 .time_nanos = now + recorder->clock_offset,
						 .duration_nanos = now - recorder->period_start,
						 .interval = recorder->options.interval_nanos });
	recorder->period_start = now;
	if (collector_reset(&recorder->collector))
		error_record(&recorder->report.error, ENOMEM, "the sampler ran out of memory");

	sweep_tables(recorder);

	uint64_t lost_count = event_set_get_lost_count(&recorder->events);
	if (recorder->options.is_continuous && lost_count > recorder->report.lost_count)
		log_line("lost %s samples because the kernel's buffer was full",
			 format_count(lost_count - recorder->report.lost_count).text);
	recorder->report.lost_count = lost_count;
}

static void close_recorder(struct recorder *recorder)
{
	event_set_close(&recorder->events);
	collector_free(&recorder->collector);
	procfs_table_free(&recorder->procfs);
	profile_writer_free(&recorder->profile);
	blob_set_free(&recorder->strings);
	if (!vector_is_empty(&recorder->poll_fds))
		close_fd(&recorder->poll_fds.items[POLL_PROCESS].fd);
	vector_free(&recorder->poll_fds);
	free(recorder);
}

/* Waits for records, and returns false when it is time to stop. */
static bool wait_for_events(struct recorder *recorder, int64_t deadline)
{
	/* Each poll tries to reconnect, which must not happen for every sample. */
	if (!deadline_to_timeout_ms(recorder->next_publisher_poll)) {
		publisher_poll(&recorder->publisher, 0);
		recorder->next_publisher_poll =
			clock_get_nanos(CLOCK_MONOTONIC) + BUSY_POLL_INTERVAL;
	}
	if (!vector_is_empty(&recorder->publisher.connections) ||
	    recorder->options.target <= RECORD_PROCESS)
		deadline = deadline_min(deadline,
					clock_get_nanos(CLOCK_MONOTONIC) + BUSY_POLL_INTERVAL);
	struct pollfd *fds = recorder->poll_fds.items;
	poll(fds, vector_get_count(&recorder->poll_fds),
	     vector_is_empty(&recorder->events.positions) ? deadline_to_timeout_ms(deadline) : 0);
	return !fds[POLL_STOP].revents && !fds[POLL_PROCESS].revents;
}

void recorder_run(struct recorder *recorder, int stop_fd, struct recorder_report *report)
{
	const struct recorder_options *options = &recorder->options;
	int64_t end =
		options->duration_nanos ? recorder->period_start + options->duration_nanos : 0;
	recorder->poll_fds.items[POLL_STOP].fd = stop_fd;
	while (!recorder->report.error.code) {
		int64_t period_end =
			options->is_continuous ? recorder->period_start + options->period_nanos : 0;
		if (!wait_for_events(recorder, deadline_min(end, period_end)) ||
		    !deadline_to_timeout_ms(end))
			break;
		drain_events(recorder);
		if (!deadline_to_timeout_ms(period_end) ||
		    recorder->collector.encoded_size > MAX_COLLECTED_SIZE ||
		    recorder->procfs.table.binaries.count > recorder->max_binary_count)
			end_period(recorder);
	}
	recorder->is_stopping = true;
	event_set_enable_sampling(&recorder->events, false);
	if (!recorder->report.error.code) {
		drain_events(recorder);
		remove_exited_processes(recorder, INT64_MAX);
		end_period(recorder);
	}
	publisher_poll(&recorder->publisher,
		       (int)MIN(options->timeout_nanos / MILLISECOND, INT32_MAX));
	publisher_close(&recorder->publisher);
	*report = recorder->report;
	report->dropped_profile_count = recorder->publisher.dropped_count;
	close_recorder(recorder);
}

/* A malformed unwind table can make libdw allocate gigabytes, which then fails instead. */
static void limit_heap_size(void)
{
#ifndef STACKPIPE_SANITIZED
	struct rlimit limit = {};
	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_cur = MIN(limit.rlim_cur, GIB);
	setrlimit(RLIMIT_DATA, &limit);
#endif
}

/* Each thread needs two descriptors for each CPU, and each binary up to three. */
static uint32_t raise_descriptor_limit(void)
{
	struct rlimit limit = {};
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	return (uint32_t)MIN(limit.rlim_max, 16 * KIB);
}

static int start_recorder(struct recorder *recorder, struct error *error)
{
	const struct recorder_options *options = &recorder->options;
	recorder->binary_allowance = recorder->max_binary_count = raise_descriptor_limit() / 8;
	limit_heap_size();
	if (collector_init(&recorder->collector))
		return error_set_no_memory(error);
	recorder->period_start = recorder->next_publisher_poll = clock_get_nanos(CLOCK_MONOTONIC);
	int err = event_set_open(&recorder->events, options, error);
	if (err)
		return err;

	if (!vector_reset_zeroed(&recorder->poll_fds, POLL_FIRST_RING))
		return error_set_no_memory(error);
	recorder->poll_fds.items[POLL_STOP].events = POLLIN;
	recorder->poll_fds.items[POLL_PROCESS] = (struct pollfd){ -1, POLLIN };
	VECTOR_FOR_EACH(ring, &recorder->events.rings)
		vector_push(&recorder->poll_fds, { ring->fd, POLLIN });
	if (options->target == RECORD_PROCESS) {
		if ((recorder->poll_fds.items[POLL_PROCESS].fd = pidfd_open(options->pid, 0)) < 0)
			return error_set(error, errno, "%d is not the id of a process: %m",
					 options->pid);
		struct process *process =
			process_table_get(&recorder->procfs.table, (uint32_t)options->pid);
		if (process)
			open_mappings(recorder, process, clock_get_nanos(CLOCK_REALTIME));
	}
	return vector_has_failed(&recorder->poll_fds) ? error_set_no_memory(error) : 0;
}

int recorder_open(struct recorder **opened, const struct recorder_options *options,
		  struct error *error)
{
	struct recorder *recorder = *opened = calloc(1, sizeof(*recorder));
	if (!recorder)
		return error_set_no_memory(error);
	recorder->options = *options;
	recorder->waiter.wait_until_readable = wait_until_readable;
	recorder->publisher.socket = options->socket;
	recorder->collector = (struct collector){ .table = &recorder->procfs.table,
						  .keeps_thread_ids = !options->is_continuous,
						  .has_timestamps = options->has_timestamps };
	recorder->profile = (struct profile_writer){ &recorder->collector, &recorder->strings,
						     !options->is_continuous };
	procfs_table_init(&recorder->procfs);
	recorder->procfs.service = options->service;
	recorder->procfs.ancestor_pid =
		options->target == RECORD_COMMAND ? (uint32_t)options->pid : 0;
	int err = start_recorder(recorder, error);
	if (err)
		close_recorder(recorder);
	return err;
}
