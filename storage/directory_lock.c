#include "storage/directory_lock.h"

#include <fcntl.h>
#include <string.h>

#include "storage/directories.h"
#include "storage/layout.h"
#include "storage/root.h"

bool directory_lock_is_held(const struct directory_lock *lock)
{
	return is_open_at_path(lock->fd, lock->directory, LAYOUT_LOCK_FILE);
}

/*
 * The length of the locked range is the daemon's pid. Unlike l_pid, that is also right if a worker
 * took the lock or the caller is in another PID namespace, and it needs no space on the volume.
 */
static int lock_file(int fd, pid_t daemon_pid, pid_t *holder_pid)
{
	for (;;) {
		struct flock range = { .l_type = F_WRLCK, .l_len = daemon_pid };
		if (!fcntl(fd, F_SETLK, &range))
			return 0;
		if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_GETLK, &range))
			return -errno;
		*holder_pid = (pid_t)range.l_len;
		if (range.l_type != F_UNLCK)
			return -EBUSY;
	}
}

int directory_lock_acquire(struct directory_lock *lock, struct error *error)
{
	if (directory_lock_is_held(lock))
		return 0;

	pid_t holder_pid = 0;
	close_fd(&lock->fd);
	lock->fd = openat(lock->directory, LAYOUT_LOCK_FILE,
			  O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	int err = lock->fd < 0 ? -errno : lock_file(lock->fd, lock->daemon_pid, &holder_pid);
	if (!err)
		return 0;

	close_fd(&lock->fd);
	const char *path = root_get_path(lock->directory);
	if (err == -EBUSY)
		return error_set(error, EBUSY, "%s is in use by another daemon, with pid %d", path,
				 holder_pid);
	return error_set(error, -err, "cannot lock %s/" LAYOUT_LOCK_FILE ": %s", path,
			 strerror(-err));
}
