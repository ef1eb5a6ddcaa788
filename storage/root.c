#include "storage/root.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/vector.h"
#include "storage/directories.h"

struct root {
	int fd;
	mode_t mode;
	char *path;
	struct stat status; /* of `fd`, so that checking the path takes one system call */
};

/* In the order of opening, so the store precedes the spools inside it. */
static VECTOR(struct root) roots;

static struct root *find_root(int fd)
{
	VECTOR_FOR_EACH(root, &roots) {
		if (root->fd == fd)
			return root;
	}
	return nullptr;
}

static int create_and_open(const char *path, mode_t mode)
{
	int err = make_directory_path(path, mode);
	if (err)
		return err;
	int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* Keeps a relative `path` if this user cannot traverse the parents of the working directory. */
static char *resolve_path(const char *path, int fd)
{
	char resolved[PATH_MAX];
	bool is_usable = realpath(path, resolved) && is_open_at_path(fd, AT_FDCWD, resolved);
	return strdup(is_usable ? resolved : path);
}

int root_open(const char *path, mode_t mode, struct error *error)
{
	struct root root = { .fd = create_and_open(path, mode), .mode = mode };
	if (root.fd < 0)
		return error_set(error, -root.fd, "cannot create the directory %s: %s", path,
				 strerror(-root.fd));
	root.path = resolve_path(path, root.fd);
	if (root.path && !fstat(root.fd, &root.status) && vector_push(&roots, root))
		return root.fd;

	free(root.path);
	close(root.fd);
	return error_set_no_memory(error);
}

/* Otherwise restoring a spool would create the store around it with the spool's mode. */
static int create_enclosing_roots(const struct root *inner)
{
	int err = 0;
	for (const struct root *outer = roots.items; !err && outer < inner; outer++) {
		size_t length = strlen(outer->path);
		if (strncmp(outer->path, inner->path, length) == 0 && inner->path[length] == '/')
			err = make_directory_path(outer->path, outer->mode);
	}
	return err;
}

static bool is_at_its_path(const struct root *root)
{
	struct stat status;
	return !stat(root->path, &status) && status.st_dev == root->status.st_dev &&
	       status.st_ino == root->status.st_ino;
}

int root_restore(int fd)
{
	struct root *root = find_root(fd);
	if (!root || is_at_its_path(root))
		return 0;

	int err = create_enclosing_roots(root);
	int new_fd = err ? err : create_and_open(root->path, root->mode);
	if (new_fd < 0)
		return new_fd;
	err = dup3(new_fd, fd, O_CLOEXEC) < 0 || fstat(fd, &root->status) ? -errno : 0;
	close(new_fd);
	return err;
}

const char *root_get_path(int fd)
{
	const struct root *root = find_root(fd);
	return root ? root->path : nullptr;
}

void root_close(int *fd)
{
	struct root *root = find_root(*fd);
	if (root) {
		free(root->path);
		memmove(root, root + 1,
			(size_t)(vector_get_end(&roots) - root - 1) * sizeof(*root));
		vector_truncate(&roots, vector_get_count(&roots) - 1);
	}
	close_fd(fd);
}
