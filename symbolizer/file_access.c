#include "symbolizer/file_access.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static constexpr uid_t NOBODY = 65534;

struct capabilities {
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

/* `system_call` is SYS_capget or SYS_capset. */
static bool transfer_capabilities(long system_call, struct capabilities *capabilities)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	return !syscall(system_call, &header, capabilities->words);
}

void credentials_get_own(struct credentials *credentials)
{
	struct capabilities own = {};
	transfer_capabilities(SYS_capget, &own);
	*credentials = (struct credentials){ own.words[0].effective |
						     (uint64_t)own.words[1].effective << 32,
					     geteuid(), getegid() };
	int count = getgroups(ARRAY_SIZE(credentials->groups), credentials->groups);
	credentials->group_count = (uint32_t)MAX(count, 0);
}

/* Enables those of `mask` that are permitted. */
static bool set_effective_capabilities(uint64_t mask)
{
	struct capabilities own = {};
	transfer_capabilities(SYS_capget, &own);
	own.words[0].effective = own.words[0].permitted & (uint32_t)mask;
	own.words[1].effective = own.words[1].permitted & (uint32_t)(mask >> 32);
	return transfer_capabilities(SYS_capset, &own);
}

/* Returns whether file permissions are now checked against `credentials`. */
static bool switch_credentials(const struct credentials *credentials)
{
	set_effective_capabilities(UINT64_MAX);
	bool has_groups = !setgroups(credentials->group_count, credentials->groups);
	setfsgid(credentials->gid);
	setfsuid(credentials->uid);
	/* These two calls report no error, so the ids are read back. */
	bool has_ids = (gid_t)setfsgid(credentials->gid) == credentials->gid &&
		       (uid_t)setfsuid(credentials->uid) == credentials->uid;
	return set_effective_capabilities(credentials->capabilities) &&
	       ((has_groups && has_ids) || credentials->uid == geteuid());
}

/* Opening a device or a FIFO could block or have side effects, so the type is checked first. */
static int reopen_regular_file(int path_fd)
{
	struct stat status;
	if (fstat(path_fd, &status) || !S_ISREG(status.st_mode))
		return -EINVAL;
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	int fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

/* Opens `path` under the root or, if it is nullptr, reopens `path_fd`. Closes `path_fd`. */
static int open_with_credentials(const struct file_access *access, const char *path, int flags,
				 int path_fd)
{
	struct credentials own;
	credentials_get_own(&own);
	bool is_own = memcmp(&own, &access->credentials, sizeof(own)) == 0;
	int fd = -EACCES;
	if (is_own || switch_credentials(&access->credentials)) {
		struct open_how how = { .flags = (unsigned)flags | O_PATH | O_CLOEXEC,
					.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
		if (path)
			path_fd = (int)syscall(SYS_openat2, access->root, path, &how, sizeof(how));
		fd = path_fd < 0 ? -errno : reopen_regular_file(path_fd);
	}
	if (!is_own)
		switch_credentials(&own);
	close_fd(&path_fd);
	return fd;
}

int file_access_open(const struct file_access *access, const char *path, int flags)
{
	return access ? open_with_credentials(access, path, flags, -1) : -EACCES;
}

int file_access_open_link(const struct file_access *access, const char *link)
{
	int path_fd = access ? open(link, O_PATH | O_CLOEXEC) : -1;
	return path_fd < 0 ? -EACCES : open_with_credentials(access, nullptr, 0, path_fd);
}

struct file_access *file_access_intern(struct file_access_list *list, const char *root_path,
				       const struct credentials *credentials)
{
	struct statx status;
	int root = open(root_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root < 0 || statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status)) {
		close_fd(&root);
		return nullptr;
	}
	struct file_access *access;
	LIST_FOREACH(access, list, link) {
		if (access->root_mount_id == status.stx_mnt_id &&
		    access->root_inode == status.stx_ino &&
		    memcmp(&access->credentials, credentials, sizeof(*credentials)) == 0)
			break;
	}
	if (access || !(access = malloc(sizeof(*access)))) {
		close_fd(&root);
		return file_access_retain(access);
	}
	*access = (struct file_access){
		{}, 1, root, status.stx_mnt_id, status.stx_ino, *credentials
	};
	LIST_INSERT_HEAD(list, access, link);
	return access;
}

struct file_access *file_access_retain(struct file_access *access)
{
	if (access)
		access->reference_count++;
	return access;
}

void file_access_release(struct file_access *access)
{
	if (!access || --access->reference_count)
		return;
	LIST_REMOVE(access, link);
	close_fd(&access->root);
	free(access);
}

void drop_privileges(void)
{
	if (!geteuid())
		(void)!(setgroups(0, nullptr) | setresgid(NOBODY, NOBODY, NOBODY) |
			setresuid(NOBODY, NOBODY, NOBODY));
	transfer_capabilities(SYS_capset, &(struct capabilities){});
}
