/*
 * Usage: scenarios [SCENARIO NUMBER]...
 *
 * Runs the scenarios in order. Most use NUMBER milliseconds of CPU time, so the number of samples
 * does not depend on the machine's speed.
 */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SCENARIO static __attribute__((noinline)) void

static volatile uint32_t state;
static long signal_duration;
static char **arguments;

static long get_cpu_millis(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define FOR_MILLIS(duration) for (long end = get_cpu_millis() + (duration); get_cpu_millis() < end;)

SCENARIO spin(long duration)
{
	FOR_MILLIS(duration)
	{
		for (int i = 0; i < 100000; i++)
			state = state * 31 + 1;
	}
}

/* The increment after each call keeps it from being a tail call. */
static void *run_thread(void *duration)
{
	prctl(PR_SET_NAME, "second-thread");
	spin(*(long *)duration);
	state++;
	return nullptr;
}

SCENARIO spin_in_thread(long duration)
{
	pthread_t thread;
	if (pthread_create(&thread, nullptr, run_thread, &duration) ||
	    pthread_join(thread, nullptr))
		abort();
}

SCENARIO spin_in_child(long duration)
{
	if (!fork()) {
		spin(duration);
		_exit(0);
	}
	wait(nullptr);
}

static void handle_signal(int)
{
	spin(signal_duration); // NOLINT(bugprone-signal-handler)
	state++;
}

SCENARIO spin_in_handler(long duration)
{
	signal_duration = duration;
	signal(SIGUSR1, handle_signal);
	raise(SIGUSR1);
	state++;
}

// NOLINTNEXTLINE(misc-no-recursion)
SCENARIO recurse(int depth, long duration)
{
	volatile uint32_t padding[256] = {};
	if (depth)
		recurse(depth - 1, duration);
	else
		spin(duration);
	state = state + padding[0];
}

SCENARIO spin_below_large_stack(long duration)
{
	recurse(200, duration);
}

static int compare_numbers(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

/* Passes through the C library, the PLT and the vDSO. */
SCENARIO call_libraries(long duration)
{
	static uint32_t numbers[2000];
	FOR_MILLIS(duration)
	{
		struct timespec now;
		for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++) {
			clock_gettime(CLOCK_MONOTONIC, &now);
			numbers[i] = state = state * 1664525 + (uint32_t)now.tv_nsec;
		}
		qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers),
		      compare_numbers);
	}
}

SCENARIO call_kernel(long duration)
{
	FOR_MILLIS(duration)
	{
		for (int i = 0; i < 1000; i++)
			getppid();
	}
}

/* Runs `count` short-lived processes, one at a time. */
SCENARIO spawn_processes(long count)
{
	while (count--) {
		if (!fork())
			_exit(execl(arguments[0], arguments[0], "spin", "1", nullptr));
		wait(nullptr);
	}
}

/* Runs a copy of a countdown loop from anonymous memory, as JIT code. */
SCENARIO run_generated_code(long duration)
{
#ifdef __x86_64__ /* push rbp; mov rbp, rsp; 1: dec rdi; jnz 1b; pop rbp; ret */
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#else /* stp fp, lr, [sp, -16]!; mov fp, sp; 1: subs x0, x0, 1; b.ne 1b; ldp fp, lr, [sp], 16; ret \
       */
	static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
					 0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#endif
	// NOLINTNEXTLINE(clang-analyzer-security.MmapWriteExec): it stands for a JIT compiler
	char *page = mmap((void *)0x10000000, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	FOR_MILLIS(duration)
	((void (*)(long))(void *)page)(500000);
}

/* Prints the pid, and waits for a line on stdin. */
SCENARIO wait_for_input(long)
{
	printf("%d\n", getpid());
	fflush(stdout);
	getchar();
}

SCENARIO clear_name(long)
{
	prctl(PR_SET_NAME, "");
}

SCENARIO change_user(long uid)
{
	if (setgid((gid_t)uid) || setuid((uid_t)uid))
		abort();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(long number);
	} scenarios[] = {
		{ "spin", spin },
		{ "thread", spin_in_thread },
		{ "fork", spin_in_child },
		{ "signal", spin_in_handler },
		{ "deep", spin_below_large_stack },
		{ "libraries", call_libraries },
		{ "kernel", call_kernel },
		{ "spawn", spawn_processes },
		{ "jit", run_generated_code },
		{ "wait", wait_for_input },
		{ "user", change_user },
		{ "unnamed", clear_name },
	};
	arguments = argv;
	for (int i = 1; i + 1 < argc; i += 2) {
		size_t index = 0;
		while (strcmp(scenarios[index].name, argv[i]) != 0) {
			if (++index == sizeof(scenarios) / sizeof(*scenarios))
				return 2;
		}
		scenarios[index].run(strtol(argv[i + 1], nullptr, 10));
	}
	return 0;
}
