#include "storage/store.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/root.h"
#include "storage/store_clock.h"

#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static int grant_group_access(int fd, uint32_t group, mode_t mode)
{
	if (group == NO_GROUP)
		return 0;
	return fchown(fd, (uid_t)-1, group) || fchmod(fd, mode) ? -errno : 0;
}

int store_make_directories(int root, const char *path, uint32_t group)
{
	int parent = openat(root, ".", OPEN_DIRECTORY), err = parent < 0 ? -errno : 0;
	for (const char *slash; !err && (slash = strchr(path, '/')); path = slash + 1) {
		char name[NAME_MAX + 1];
		snprintf(name, sizeof(name), "%.*s", (int)(slash - path), path);
		bool is_created = mkdirat(parent, name, 0700) == 0;
		int child =
			is_created || errno == EEXIST ? openat(parent, name, OPEN_DIRECTORY) : -1;
		err = child < 0 ? -errno : grant_group_access(child, group, 0750);
		/* Also if another encoder created it, because that one may not have synced it yet.
		 */
		if (!err && fsync(parent))
			err = -errno;
		close_fd(&parent);
		parent = child;
	}
	close_fd(&parent);
	return err;
}

static int open_directory(struct store *store, struct stored_file *file, size_t size)
{
	for (const struct stored_file *earlier = store->files; earlier < file; earlier++) {
		if (earlier->owns_directory &&
		    memcmp(earlier->output_spec.path, file->output_spec.path, size + 1) == 0)
			return earlier->staged.directory;
	}

	char path[sizeof(file->output_spec.path)];
	snprintf(path, sizeof(path), "%.*s", (int)size, file->output_spec.path);
	int fd = openat(store->root, path, OPEN_DIRECTORY);
	if (fd < 0 && errno == ENOENT) {
		int err = store_make_directories(store->root, file->output_spec.path,
						 file->output_spec.group);
		if (err)
			return err;
		fd = openat(store->root, path, OPEN_DIRECTORY);
	}
	file->owns_directory = fd >= 0;
	return fd < 0 ? -errno : fd;
}

static int stage_file(struct store *store, struct stored_file *file)
{
	const char *slash = strrchr(file->output_spec.path, '/');
	snprintf(file->name, sizeof(file->name), "%s%s", slash + 1, store->extension);
	int directory = open_directory(store, file, (size_t)(slash - file->output_spec.path));
	int err = directory < 0 ? directory : staged_open(&file->staged, directory, 0600);
	return err ? err : grant_group_access(file->staged.fd, file->output_spec.group, 0640);
}

static void record_error(struct stored_file *file, int err)
{
	if (err)
		error_record(&file->report.error, -err, "cannot store %.200s: %s",
			     file->output_spec.path, strerror(-err));
}

/* A repeated profile counts as stored even if the volume has no space to write it again. */
static void record_write_error(struct stored_file *file, int err)
{
	if (err && faccessat(file->staged.directory, file->name, F_OK, 0))
		record_error(file, err);
}

/* A write dates the file by the wall clock, so after a step of that clock it precedes the batch. */
static int write_with_store_time(const struct stored_file *file)
{
	int err = write_all(file->staged.fd, file->bytes.data, file->bytes.size);
	int64_t now = store_clock_get_time();
	struct timespec time = { now / SECOND, now % SECOND };
	if (!err && futimens(file->staged.fd, (struct timespec[]){ time, time }))
		return -errno;
	return err;
}

/* Appends the operations that store `file`, of which the last is the link. Returns their number. */
static size_t prepare_operations(struct disk_operation *operations, struct stored_file *file)
{
	size_t count = 0;
	if (store_clock_differs_from_wall()) {
		int err = write_with_store_time(file);
		record_write_error(file, err);
		if (err)
			return 0;
	} else {
		operations[count++] = (struct disk_operation){ .kind = DISK_WRITE,
							       .fd = file->staged.fd,
							       .data = file->bytes.data,
							       .size = file->bytes.size };
	}
	operations[count] = (struct disk_operation){ .kind = DISK_SYNC,
						     .fd = file->staged.fd,
						     .is_chained = count > 0 };
	operations[count + 1] = (struct disk_operation){ .kind = DISK_LINK,
							 .fd = file->staged.directory,
							 .data = file->staged.source,
							 .name = file->name,
							 .is_chained = true };
	return count + 2;
}

static void write_and_link(struct store *store, struct disk *disk)
{
	struct disk_operation operations[DISK_MAX_OPERATIONS];
	const struct disk_operation *links[STORE_BATCH] = {};
	size_t operation_count = 0;
	for (size_t i = 0; i < store->count; i++) {
		struct stored_file *file = &store->files[i];
		file->staged = (struct staged){ .directory = -1, .fd = -1 };
		file->owns_directory = false;
		if (!file->report.error.code)
			record_error(file, stage_file(store, file));
		size_t count = file->report.error.code
				       ? 0
				       : prepare_operations(operations + operation_count, file);
		operation_count += count;
		links[i] = count ? &operations[operation_count - 1] : nullptr;
	}
	disk_run(disk, operations, operation_count);

	for (size_t i = 0; i < store->count; i++) {
		if (links[i])
			record_write_error(&store->files[i], links[i]->result);
	}
}

static void sync_directories(struct store *store, struct disk *disk)
{
	struct disk_operation operations[STORE_BATCH];
	size_t count = 0;
	for (size_t i = 0; i < store->count; i++) {
		if (store->files[i].owns_directory)
			operations[count++] = (struct disk_operation){
				.kind = DISK_SYNC,
				.fd = store->files[i].staged.directory,
			};
	}
	disk_run(disk, operations, count);

	for (size_t i = 0; i < count; i++) {
		for (size_t k = 0; operations[i].result && k < store->count; k++) {
			if (store->files[k].staged.directory == operations[i].fd)
				record_error(&store->files[k], operations[i].result);
		}
	}
}

void store_flush(struct store *store, struct disk *disk)
{
	int err = root_restore(store->root);
	for (size_t i = 0; i < store->count; i++)
		record_error(&store->files[i], err);
	write_and_link(store, disk);
	sync_directories(store, disk);
	for (size_t i = store->count; i--;) {
		staged_close(&store->files[i].staged);
		if (store->files[i].owns_directory)
			close_fd(&store->files[i].staged.directory);
	}
}
