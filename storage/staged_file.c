#include "storage/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "storage/layout.h"

static void make_hidden_name(char *name)
{
	uint64_t number;
	get_random_bytes(&number, sizeof(number));
	hex_encode(stpcpy(name, LAYOUT_STAGED_PREFIX), &number, sizeof(number));
}

int staged_open(struct staged *file, int directory, mode_t mode)
{
	*file = (struct staged){ .directory = directory };
	file->fd = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (file->fd < 0 && errno != EOPNOTSUPP && errno != EISDIR)
		return -errno;

	/* Without privilege, an unnamed file can be linked only through /proc. */
	static bool has_proc;
	snprintf(file->source, sizeof(file->source), "/proc/self/fd/%d", file->fd);
	if (file->fd >= 0 && (has_proc || (has_proc = access(file->source, F_OK) == 0)))
		return 0;

	close_fd(&file->fd);
	make_hidden_name(file->source);
	file->fd = openat(directory, file->source, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	file->is_named = file->fd >= 0;
	return file->is_named ? 0 : -errno;
}

int staged_replace(struct staged *file, const char *name)
{
	int directory = file->directory;
	if (!file->is_named) {
		if (!linkat(directory, file->source, directory, name, AT_SYMLINK_FOLLOW))
			return 0;
		char hidden[sizeof(file->source)];
		make_hidden_name(hidden);
		if (errno != EEXIST ||
		    linkat(directory, file->source, directory, hidden, AT_SYMLINK_FOLLOW))
			return -errno;
		memcpy(file->source, hidden, sizeof(hidden));
		file->is_named = true;
	} else {
		/* A network file system may report a failed write only at the close. */
		int closed = close(file->fd);
		file->fd = -1;
		if (closed)
			return -errno;
	}
	if (renameat(directory, file->source, directory, name))
		return -errno;
	file->is_named = false;
	return 0;
}

void staged_close(struct staged *file)
{
	if (file->is_named)
		unlinkat(file->directory, file->source, 0);
	file->is_named = false;
	close_fd(&file->fd);
}
