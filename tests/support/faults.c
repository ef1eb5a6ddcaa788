/*
 * A preloaded library that injects one fault into one process:
 * FAULT_PROCESS: the process name, as `ps` shows it.
 * FAULT_KIND: "kill" has a step before and after each call wrapped below, and "memory" has a step
 * at each allocation.
 * FAULT_STEP: the number of the step that fails.
 * FAULT_FLAG: a file that is created when the fault is injected.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static bool should_inject(const char *kind)
{
	static long steps;
	static pid_t owner;
	char name[16];
	const char *selected_kind = getenv("FAULT_KIND"), *process = getenv("FAULT_PROCESS");
	const char *step = getenv("FAULT_STEP"), *flag = getenv("FAULT_FLAG");
	if (!selected_kind || !process || !step || !flag || strcmp(selected_kind, kind) != 0 ||
	    prctl(PR_GET_NAME, name) || strcmp(name, process) != 0)
		return false;
	steps = owner == getpid() ? steps + 1 : 1;
	owner = getpid();
	return steps == strtol(step, nullptr, 10) && !mknod(flag, S_IFREG | 0600, 0);
}

static void inject_kill(void)
{
	int saved = errno;
	if (should_inject("kill"))
		raise(SIGKILL);
	errno = saved;
}

// NOLINTBEGIN(misc-use-internal-linkage): these interpose on libc by their assembler names
#define KILL_AROUND(type, name, parameters, ...)                                                   \
	type around_##name parameters __asm__(#name);                                              \
	type around_##name parameters                                                              \
	{                                                                                          \
		inject_kill();                                                                     \
		type result = ((typeof(around_##name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__);     \
		inject_kill();                                                                     \
		return result;                                                                     \
	}

KILL_AROUND(ssize_t, sendmsg, (int fd, const void *message, int flags), fd, message, flags)
KILL_AROUND(ssize_t, recvmsg, (int fd, void *message, int flags), fd, message, flags)
KILL_AROUND(ssize_t, write, (int fd, const void *data, size_t size), fd, data, size)
KILL_AROUND(int, fsync, (int fd), fd)
KILL_AROUND(int, linkat, (int a, const char *from, int b, const char *to, int flags), a, from, b,
	    to, flags)
KILL_AROUND(int, unlinkat, (int directory, const char *path, int flags), directory, path, flags)
KILL_AROUND(int, io_uring_submit_and_wait, (void *ring, unsigned count), ring, count)

#ifndef STACKPIPE_SANITIZED /* which has its own allocator */
#define FAIL_ALLOCATION(name, parameters, ...)                                                     \
	void *real_##name parameters __asm__("__libc_" #name);                                     \
	void *failing_##name parameters __asm__(#name);                                            \
	void *failing_##name parameters                                                            \
	{                                                                                          \
		if (!should_inject("memory"))                                                      \
			return real_##name(__VA_ARGS__);                                           \
		errno = ENOMEM;                                                                    \
		return nullptr;                                                                    \
	}

FAIL_ALLOCATION(malloc, (size_t size), size)
FAIL_ALLOCATION(calloc, (size_t count, size_t size), count, size)
FAIL_ALLOCATION(realloc, (void *old, size_t size), old, size)
#endif
// NOLINTEND(misc-use-internal-linkage)
