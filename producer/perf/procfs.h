/* The process source for live sampling. */
#pragma once

#include "producer/perf/processes.h"

struct procfs_table {
	struct process_table table;
	const char *service;   /* overrides each process's own, unless it is nullptr */
	uint32_t ancestor_pid; /* of every sampled process, or 0 */
	struct buffer content; /* of the file that was read last */
};

/* `procfs` starts zeroed. */
void procfs_table_init(struct procfs_table *procfs);
void procfs_table_free(struct procfs_table *procfs);

long read_perf_event_paranoid(void);
