#include "storage/data_directories.h"

#include <unistd.h>

#include "storage/layout.h"
#include "storage/root.h"
#include "storage/staged_file.h"

/* Other users may traverse the store to a tenant's directory, but not list it. */
static constexpr mode_t STORE_MODE = 0711;
static constexpr mode_t SPOOL_MODE = 0700;

/* A full volume is no reason to refuse to start, because it may have space later. */
static bool is_volume_full(int err)
{
	return err == -ENOSPC || err == -EDQUOT;
}

/* Returns 1 if it took the lock, and 0 if it held it already or the volume is full. */
static int restore_directory(struct directory_lock *lock, struct error *error)
{
	if (lock->directory < 0)
		return 0;
	int err = root_restore(lock->directory);
	if (err)
		return error_set(error, -err, "cannot create the directory %s: %s",
				 root_get_path(lock->directory), strerror(-err));
	if (directory_lock_is_held(lock))
		return 0;

	err = directory_lock_acquire(lock, error);
	if (!is_volume_full(err))
		return err ? err : 1;
	error_clear(error);
	return 0;
}

static int open_directory(struct directory_lock *lock, const char *path, mode_t mode,
			  struct error *error)
{
	lock->directory = root_open(path, mode, error);
	if (lock->directory < 0)
		return lock->directory;

	struct staged probe;
	int err = staged_open(&probe, lock->directory, 0600);
	staged_close(&probe);
	if (err && !is_volume_full(err))
		return error_set(error, -err, "cannot write in %s: %s", path, strerror(-err));
	int result = restore_directory(lock, error);
	return MIN(result, 0);
}

int data_directories_open_spool(struct data_directories *directories, struct error *error)
{
	struct directory_lock *lock = &directories->spool;
	int err = lock->directory < 0
			  ? open_directory(lock, directories->spool_path, SPOOL_MODE, error)
			  : 0;
	if (err) {
		root_close(&lock->directory);
		lock->directory = -1;
	}
	return err;
}

int data_directories_open(struct data_directories *directories, const char *store_path,
			  const char *spool_path, bool has_exports, struct error *error)
{
	directories->primary = directories->spool = (struct directory_lock){ -1, -1, getpid() };
	if (layout_format_spool_root(directories->spool_path, store_path, spool_path))
		return error_set(error, ENAMETOOLONG,
				 "the spool's path exceeds the limit of %d bytes", PATH_MAX);
	int err = open_directory(&directories->primary, store_path ? store_path : spool_path,
				 STORE_MODE, error);
	if (!err && store_path && (has_exports || !access(directories->spool_path, F_OK)))
		err = data_directories_open_spool(directories, error);
	if (err)
		return err;

	store_clock_start(&directories->clock, directories->primary.directory);
	data_directories_save_clock(directories);
	return 0;
}

int data_directories_restore(struct data_directories *directories, struct error *error)
{
	int primary = restore_directory(&directories->primary, error);
	int spool = primary < 0 ? primary : restore_directory(&directories->spool, error);
	return spool < 0 ? spool : primary | spool;
}

void data_directories_save_clock(struct data_directories *directories)
{
	int64_t now = store_clock_get_time();
	if (!store_clock_save(&directories->clock, directories->primary.directory, now))
		directories->clock.saved_time = now;
}
