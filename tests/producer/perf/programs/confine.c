/*
 * A preloaded library that turns a perf_event_open for the whole host into one for the cgroup
 * $CONFINE_CGROUP, so that a test of `record --all` samples only its own processes.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

long syscall(long number, ...) // NOLINT(readability-inconsistent-declaration-parameter-name)
{
	long words[6];
	va_list arguments;
	va_start(arguments, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);
	const char *cgroup = getenv("CONFINE_CGROUP");
	if (number == SYS_perf_event_open && (int)words[1] == -1 && cgroup) {
		words[1] = open(cgroup, O_RDONLY | O_CLOEXEC);
		words[4] |= (long)PERF_FLAG_PID_CGROUP;
	}
	long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
