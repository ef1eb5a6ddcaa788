#include "daemon/volume_worker.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "shm/channel.h"
#include "storage/data_directories.h"

static void measure_volume(int directory, struct space *bytes, struct space *inodes)
{
	struct statvfs volume;
	if (fstatvfs(directory, &volume))
		return;
	*bytes = (struct space){ volume.f_blocks * volume.f_frsize,
				 volume.f_bavail * volume.f_frsize };
	*inodes = (struct space){ volume.f_files, volume.f_favail };
}

static void measure_volumes(const struct data_directories *directories,
			    struct volume_report *report)
{
	struct stat primary, spool;
	measure_volume(directories->primary.directory, &report->bytes, &report->inodes);
	report->is_spool_on_store_volume =
		directories->spool.directory < 0 || fstat(directories->spool.directory, &spool) ||
		fstat(directories->primary.directory, &primary) || primary.st_dev == spool.st_dev;
	if (!report->is_spool_on_store_volume)
		measure_volume(directories->spool.directory, &report->spool_bytes,
			       &(struct space){});
}

int volume_worker_main(int control, void *argument)
{
	struct data_directories *directories = argument;
	for (;;) {
		char request;
		ssize_t size = channel_receive(control, &request, sizeof(request), nullptr, 0);
		if (size < 0)
			return (int)size;

		struct volume_report report = {};
		report.were_directories_restored =
			data_directories_restore(directories, &report.error) > 0;
		measure_volumes(directories, &report);
		int err = channel_send(control, &report, sizeof(report), -1, 0);
		if (err)
			return err;

		bool is_save_due = store_clock_get_time() - directories->clock.saved_time >
				   STORE_CLOCK_SAVE_INTERVAL / 2;
		if (!report.error.code && (is_save_due || report.were_directories_restored))
			data_directories_save_clock(directories);
	}
}
