#include "compaction/segment_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/directories.h"
#include "storage/staged_file.h"

static int write_and_sync(const struct segment_file *file, int fd)
{
	struct timespec time = { file->modified_nanos / SECOND, file->modified_nanos % SECOND };
	int err = write_all(fd, file->content.data, file->content.size);
	if (err)
		return err;
	bool has_failed = fchown(fd, file->access.owner, file->access.group) ||
			  fchmod(fd, file->access.mode) ||
			  futimens(fd, (struct timespec[]){ time, time }) || fsync(fd);
	return has_failed ? -errno : 0;
}

static int compare_with_disk(const struct segment_file *file, const struct staged *staged)
{
	/* The pages are clean, so this evicts them and the read reaches the device. */
	posix_fadvise(staged->fd, 0, 0, POSIX_FADV_DONTNEED);
	struct buffer content = {};
	int err = read_file_at(staged->directory, staged->source, 0, file->content.size, &content);
	if (!err && !text_equal(buffer_get_text(&content), file->content))
		err = -EIO;
	buffer_free(&content);
	return err;
}

int segment_file_write(const struct segment_file *file, int directory, struct error *error)
{
	struct staged staged;
	int err = staged_open(&staged, directory, 0600);
	if (!err)
		err = write_and_sync(file, staged.fd);
	if (!err)
		err = compare_with_disk(file, &staged);
	if (!err)
		err = staged_replace(&staged, file->name);
	staged_close(&staged);
	if (!err && fsync(directory))
		err = -errno;
	return err ? error_set(error, -err, "cannot write %s: %s", file->name, strerror(-err)) : 0;
}
