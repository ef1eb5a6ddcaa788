#include "daemon/compactor_worker.h"

#include <linux/ioprio.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compaction/store_walk.h"
#include "shm/channel.h"
#include "storage/layout.h"
#include "storage/root.h"

struct tenant_run {
	struct compaction compaction;
	struct compactor_report report;
};

static void record_error(struct compaction *compaction, const char *message)
{
	struct compactor_report *report =
		&container_of(compaction, struct tenant_run, compaction)->report;
	if (!*report->first_error)
		snprintf(report->first_error, sizeof(report->first_error), "%s", message);
}

static void record_skip(struct compaction *compaction, const char *message)
{
	struct compactor_report *report =
		&container_of(compaction, struct tenant_run, compaction)->report;
	if (!*report->first_skip)
		snprintf(report->first_skip, sizeof(report->first_skip), "%s", message);
}

/* A sandbox may deny either call, and compaction then runs at normal priority. */
static void set_idle_priority(void)
{
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){});
	syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0));
}

int compactor_worker_main(int control, void *argument)
{
	const struct compactor_worker_setup *setup = argument;
	const char *store_path = root_get_path(setup->directories->primary.directory);
	set_idle_priority();
	for (;;) {
		struct compactor_request request;
		ssize_t size = channel_receive(control, &request, sizeof(request), nullptr, 0);
		if (size < 0)
			return (int)size;
		char path[PATH_MAX];
		int err = layout_format_tenant_directory(path, store_path, request.tenant);
		if (err)
			return err;

		struct tenant_run run = { .compaction = {
						  .directory = path,
						  .is_daemon_tenant = true,
						  .cutoff = request.cutoff,
						  .plugin_extensions = setup->plugin_extensions,
						  .on_skip = record_skip,
						  .on_error = record_error,
					  } };
		compaction_run(&run.compaction);
		run.report.result = run.compaction.result;
		malloc_trim(0);
		err = channel_send(control, &run.report, sizeof(run.report), -1, 0);
		if (err)
			return err;
	}
}
