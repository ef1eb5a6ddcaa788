/* Preloaded, this adds the seconds in the file CLOCK_STEP_FILE to the wall clock of the process. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time)
{
	int result = (int)syscall(SYS_clock_gettime, clock, time);
	const char *path = getenv("CLOCK_STEP_FILE");
	int fd = clock == CLOCK_REALTIME && path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	if (fd < 0)
		return result;
	char text[32] = {};
	if (read(fd, text, sizeof(text) - 1) > 0)
		time->tv_sec += strtol(text, nullptr, 10);
	close(fd);
	return result;
}
