/*
 * Finds the command's Node processes that run without the profiler, because something that cannot
 * be intercepted, such as a shell script, replaced their NODE_OPTIONS.
 */
#pragma once

#include <sys/types.h>

#include "base/vector.h"

struct unprofiled_process {
	pid_t pid;
	char command[200];
};

/* A zeroed one is ready. */
struct process_scan {
	int64_t deadline; /* of the next scan */
	VECTOR(struct unprofiled_process) unprofiled;
	VECTOR(pid_t) pending;
	struct buffer file_content;
};

/* Scans `root` and its descendants if that is due. Returns the next deadline. */
int64_t process_scan_poll(struct process_scan *scan, pid_t root);

/* Logs the processes that were found. */
void process_scan_report(const struct process_scan *scan);

void process_scan_free(struct process_scan *scan);
