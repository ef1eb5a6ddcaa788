#include "storage/directories.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Leaves space in a socket address for the directory's name and a file name. */
static constexpr size_t MAX_TMPDIR_LENGTH = 79;

int make_directory_path(const char *path, mode_t mode)
{
	char prefix[PATH_MAX];
	if (snprintf(prefix, sizeof(prefix), "%s/", path) >= (int)sizeof(prefix))
		return -ENAMETOOLONG;
	for (char *slash = prefix; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(prefix, mode) && errno != EEXIST)
			return -errno;
	}
	return 0;
}

bool is_open_at_path(int fd, int directory, const char *path)
{
	struct stat opened, named;
	return !fstat(fd, &opened) && !fstatat(directory, path, &named, 0) &&
	       opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static int read_content(int fd, size_t max_size, struct buffer *content)
{
	struct stat status;
	if (fstat(fd, &status))
		return -errno;
	size_t size = (size_t)status.st_size;
	if (size > max_size)
		return -EFBIG;
	if (!buffer_reserve(content, size))
		return -ENOMEM;
	while (content->size < size) {
		ssize_t count = read(fd, content->data + content->size, size - content->size);
		if (count <= 0)
			return count ? -errno : 0;
		content->size += (size_t)count;
	}
	return 0;
}

int read_file_at(int directory, const char *path, int flags, size_t max_size,
		 struct buffer *content)
{
	buffer_clear(content);
	int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | flags);
	int err = fd < 0 ? -errno : read_content(fd, max_size, content);
	close_fd(&fd);
	return err;
}

int make_temporary_directory(char **path, struct error *error)
{
	const char *parent = getenv("TMPDIR");
	if (!parent || *parent != '/' || strlen(parent) > MAX_TMPDIR_LENGTH)
		parent = "/tmp";
	char *pattern;
	if (asprintf(&pattern, "%s/stackpipe-XXXXXX", parent) < 0)
		return error_set_no_memory(error);
	*path = mkdtemp(pattern);
	if (*path)
		return 0;
	int code = errno;
	free(pattern);
	return error_set(error, code, "cannot create a directory in %s: %s", parent,
			 strerror(code));
}
