/*
 * Opens files as a sampled process would: under its root directory and with its credentials, so
 * that the kernel decides what may be read. The caller must be single-threaded.
 */
#pragma once

#include <sys/queue.h>

#include "base/util.h"

/* Compared with memcmp(), so it has no padding and unused groups are zero. */
struct credentials {
	uint64_t capabilities; /* effective, in this process's user namespace */
	uint32_t uid, gid;
	uint32_t group_count;
	uint32_t groups[65];
};

struct file_access {
	LIST_ENTRY(file_access) link;
	uint32_t reference_count;
	int root;
	uint64_t root_mount_id, root_inode;
	struct credentials credentials;
};

LIST_HEAD(file_access_list, file_access);

void credentials_get_own(struct credentials *credentials);

/* Returns a reference to the equal entry of `list` or to a new one, or nullptr. */
struct file_access *file_access_intern(struct file_access_list *list, const char *root_path,
				       const struct credentials *credentials);

/* Both accept nullptr. */
struct file_access *file_access_retain(struct file_access *access);
void file_access_release(struct file_access *access);

/*
 * Opens the regular file at `path` under the root, for reading. `flags` may be O_NOFOLLOW. Returns
 * a descriptor or a negative errno.
 */
[[nodiscard]] int file_access_open(const struct file_access *access, const char *path, int flags);

/* The same for a link in /proc. Only the file's own permissions are checked. */
[[nodiscard]] int file_access_open_link(const struct file_access *access, const char *link);

/* Irreversibly drops this process's capabilities and, if it can, its root uid. */
void drop_privileges(void);
