#include "daemon/run/process_scan.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/run/node_environment.h"

static constexpr int64_t MIN_SCAN_INTERVAL_NANOS = 20 * MILLISECOND;
/* With many processes, scans become less frequent so that they use at most 1% of a core. */
static constexpr int64_t INTERVAL_PER_CPU_TIME = 100;
static constexpr uint32_t MAX_LISTED_PROCESSES = 10;

/* Returns a NUL-terminated text that is valid until the next call. It is empty after an error. */
static text_t read_proc_file(struct process_scan *scan, int directory, const char *name)
{
	struct buffer *content = &scan->file_content;
	buffer_clear(content);
	int fd = directory < 0 ? -1 : openat(directory, name, O_RDONLY | O_CLOEXEC);
	for (char *end; fd >= 0 && (end = buffer_reserve(content, 4 * KIB));) {
		ssize_t size = read(fd, end, 4 * KIB);
		if (size <= 0)
			break;
		content->size += (size_t)size;
	}
	close_fd(&fd);
	return buffer_get_string(content) ? (text_t){ content->data, content->size } : TEXT("");
}

/* Adds the children of every thread to `pending`, and returns the number of threads. */
static uint32_t add_children(struct process_scan *scan, pid_t pid)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	DIR *tasks = opendir(path);
	if (!tasks)
		return 0;
	uint32_t thread_count = 0;
	for (const struct dirent *entry; (entry = readdir(tasks));) {
		if (entry->d_name[0] == '.')
			continue;
		thread_count++;
		snprintf(path, sizeof(path), "%s/children", entry->d_name);
		char *cursor = (char *)read_proc_file(scan, dirfd(tasks), path).data;
		for (pid_t child; (child = (pid_t)strtol(cursor, &cursor, 10));)
			vector_push(&scan->pending, child);
	}
	closedir(tasks);
	return thread_count;
}

static bool is_node(int process_directory)
{
	char path[PATH_MAX] = {};
	return readlinkat(process_directory, "exe", path, sizeof(path) - 1) > 0 &&
	       (strcmp(basename(path), "node") == 0 || strcmp(basename(path), "nodejs") == 0);
}

static void record_process(struct process_scan *scan, pid_t pid, text_t arguments)
{
	VECTOR_FOR_EACH(known, &scan->unprofiled) {
		if (known->pid == pid)
			return;
	}
	struct unprofiled_process process = { pid };
	for (size_t i = 0; i < MIN(arguments.size, sizeof(process.command)) - 1; i++)
		process.command[i] = (char)(arguments.data[i] ? arguments.data[i] : ' ');
	vector_push(&scan->unprofiled, process);
}

static void check_process(struct process_scan *scan, pid_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d", pid);
	int directory = open(path, O_PATH | O_CLOEXEC);
	if (directory >= 0 && is_node(directory) &&
	    !node_environment_enables_profiler(read_proc_file(scan, directory, "environ"))) {
		/* A process that is exiting has neither an environment nor arguments. */
		text_t arguments = read_proc_file(scan, directory, "cmdline");
		if (arguments.size && !text_contains(arguments, TEXT("/node/register.js")))
			record_process(scan, pid, arguments);
	}
	close_fd(&directory);
}

int64_t process_scan_poll(struct process_scan *scan, pid_t root)
{
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	if (now < scan->deadline)
		return scan->deadline;

	int64_t start_cpu_nanos = clock_get_nanos(CLOCK_THREAD_CPUTIME_ID);
	vector_push(&scan->pending, root);
	while (!vector_is_empty(&scan->pending)) {
		pid_t pid = vector_pop(&scan->pending);
		/* With only one thread, a Node process may still be in execve(). */
		if (add_children(scan, pid) > 1)
			check_process(scan, pid);
	}
	int64_t cpu_nanos = clock_get_nanos(CLOCK_THREAD_CPUTIME_ID) - start_cpu_nanos;
	return scan->deadline =
		       now + MAX(MIN_SCAN_INTERVAL_NANOS, cpu_nanos * INTERVAL_PER_CPU_TIME);
}

void process_scan_report(const struct process_scan *scan)
{
	uint32_t count = vector_get_count(&scan->unprofiled);
	for (uint32_t i = 0; i < MIN(count, MAX_LISTED_PROCESSES); i++)
		log_line("process %d (%s) was not profiled, because its NODE_OPTIONS was replaced",
			 scan->unprofiled.items[i].pid, scan->unprofiled.items[i].command);
	if (count > MAX_LISTED_PROCESSES)
		log_line("in all, %u Node processes were not profiled", count);
}

void process_scan_free(struct process_scan *scan)
{
	vector_free(&scan->unprofiled);
	vector_free(&scan->pending);
	buffer_free(&scan->file_content);
}
