/*
 * Runs a command with its output discarded, and prints its wall time, CPU time and peak memory.
 *
 * The kernel keeps only the largest peak among a command's processes, and stackpipe is several. So
 * the command runs a second time, traced, and the peaks of all its processes are added up.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/vector.h"

struct peak {
	long process, kib;
};

typedef VECTOR(struct peak) peak_vector;

static pid_t start(char **command, bool traced)
{
	pid_t child = fork();
	if (child)
		return child;
	int null_fd = open("/dev/null", O_WRONLY);
	if (null_fd < 0 || dup2(null_fd, STDOUT_FILENO) < 0)
		_exit(127);
	if (traced)
		ptrace(PTRACE_TRACEME, 0, 0, 0);
	execvp(command[0], command);
	_exit(127);
}

static void note_peak(peak_vector *peaks, pid_t thread)
{
	char text[4 * KIB];
	snprintf(text, sizeof(text), "/proc/%d/status", thread);
	int fd = open(text, O_RDONLY);
	ssize_t size = read(fd, text, sizeof(text) - 1);
	close_fd(&fd);
	text[MAX(size, 0)] = '\0';
	const char *process = strstr(text, "Tgid:"), *kib = strstr(text, "VmHWM:");
	if (!process || !kib)
		return;

	struct peak peak = { strtol(strchr(process, '\t'), nullptr, 10),
			     strtol(strchr(kib, '\t'), nullptr, 10) };
	VECTOR_FOR_EACH(known, peaks) {
		if (known->process == peak.process) {
			known->kib = MAX(known->kib, peak.kib);
			return;
		}
	}
	vector_push(peaks, peak);
}

static double peak_megabytes(char **command)
{
	peak_vector peaks = {};
	pid_t child = start(command, true);
	int status;
	waitpid(child, &status, 0);
	ptrace(PTRACE_SETOPTIONS, child, 0,
	       PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT);
	ptrace(PTRACE_CONT, child, 0, 0);
	for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
		if (status >> 16 == PTRACE_EVENT_EXIT)
			note_peak(&peaks, thread);
		bool is_ours = WSTOPSIG(status) == SIGTRAP || WSTOPSIG(status) == SIGSTOP;
		ptrace(PTRACE_CONT, thread, 0, is_ours ? 0 : WSTOPSIG(status));
	}

	double total = 0;
	VECTOR_FOR_EACH(peak, &peaks)
		total += (double)peak->kib * 1024 / 1e6;
	vector_free(&peaks);
	return total;
}

static double millis(struct timeval time)
{
	return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

int main(int argc, char **argv)
{
	struct rusage usage;
	int status;
	int64_t began = clock_get_nanos(CLOCK_MONOTONIC);
	if (argc < 2 || wait4(start(argv + 1, false), &status, 0, &usage) < 0 || status)
		return 1;
	double wall = (double)(clock_get_nanos(CLOCK_MONOTONIC) - began) / MILLISECOND;
	printf("{\"wall\":%.3f,\"cpu\":%.3f,\"memory\":%.1f}\n", wall,
	       millis(usage.ru_utime) + millis(usage.ru_stime), peak_megabytes(argv + 1));
	return 0;
}
