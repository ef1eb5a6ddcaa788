/* The process that compacts one tenant's directory for each request. */
#pragma once

#include "compaction/request.h"
#include "shm/jobs.h"
#include "storage/data_directories.h"

struct compactor_worker_setup {
	const struct data_directories *directories;
	string_vector plugin_extensions;
};

struct compactor_request {
	char tenant[TENANT_NAME_SIZE];
	struct compaction_cutoff cutoff;
};

struct compactor_report {
	struct compaction_result result;
	char first_error[2 * ERROR_MESSAGE_SIZE], first_skip[2 * ERROR_MESSAGE_SIZE];
};

/* `setup` is a struct compactor_worker_setup. */
int compactor_worker_main(int control, void *setup);
