/*
 * Preloaded, this injects faults that repeat, unlike those of faults.c:
 *
 *   KILL_PROCESS, KILL_SERVICE  the process gets SIGKILL whenever it handles that service's profile
 *   DISK_BLOCK_FILE             disk calls block, in every process, while this file exists
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* NOLINTBEGIN(misc-use-internal-linkage): the dynamic linker binds the wrappers. */

#define CALL_NEXT(name, ...) ((typeof(wrap_##name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__)

static void kill_if_service_matches(const void *data, size_t size)
{
	char name[16];
	const char *process = getenv("KILL_PROCESS"), *service = getenv("KILL_SERVICE");
	if (process && service && !prctl(PR_GET_NAME, name) && strcmp(name, process) == 0 &&
	    memmem(data, size, service, strlen(service)))
		raise(SIGKILL);
}

/* The normalizer receives the service's name in each request. */
ssize_t wrap_recvmsg(int fd, struct msghdr *message, int flags) __asm__("recvmsg");
ssize_t wrap_recvmsg(int fd, struct msghdr *message, int flags)
{
	ssize_t size = CALL_NEXT(recvmsg, fd, message, flags);
	if (size > 0 && !(flags & MSG_TRUNC))
		kill_if_service_matches(message->msg_iov->iov_base, (size_t)size);
	return size;
}

/* An encoder opens the service's directory. */
int wrap_openat(int directory, const char *path, int flags, mode_t mode) __asm__("openat");
int wrap_openat(int directory, const char *path, int flags, mode_t mode)
{
	kill_if_service_matches(path, strlen(path));
	return CALL_NEXT(openat, directory, path, flags, mode);
}

/* An exporter reads the spooled profile when it has to decode it. */
ssize_t wrap_read(int fd, void *data, size_t capacity) __asm__("read");
ssize_t wrap_read(int fd, void *data, size_t capacity)
{
	ssize_t size = CALL_NEXT(read, fd, data, capacity);
	if (size > 0)
		kill_if_service_matches(data, (size_t)size);
	return size;
}

static void wait_while_disk_is_blocked(void)
{
	int saved_errno = errno;
	const char *path = getenv("DISK_BLOCK_FILE");
	while (path && !access(path, F_OK))
		usleep(5000);
	errno = saved_errno;
}

#define BLOCK_BEFORE(name, parameters, ...)                                                        \
	int wrap_##name parameters __asm__(#name);                                                 \
	int wrap_##name parameters                                                                 \
	{                                                                                          \
		wait_while_disk_is_blocked();                                                      \
		return CALL_NEXT(name, __VA_ARGS__);                                               \
	}

BLOCK_BEFORE(fsync, (int fd), fd)
BLOCK_BEFORE(mkdirat, (int fd, const char *path, mode_t mode), fd, path, mode)
BLOCK_BEFORE(faccessat, (int fd, const char *path, int mode, int flags), fd, path, mode, flags)
BLOCK_BEFORE(fstatvfs, (int fd, void *status), fd, status)
BLOCK_BEFORE(fstatat, (int fd, const char *path, void *status, int flags), fd, path, status, flags)

/* NOLINTEND(misc-use-internal-linkage) */
