#include "supervisor/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shm/channel.h"

static constexpr int KILL_WAIT_MS = 20;

/* A killed process that has not exited yet. */
struct pending_exit {
	struct watch pidfd;
	struct loop *loop;
	pid_t pid;
};

/* The lowest descriptor from `from` on that the worker keeps, or INT_MAX. */
static int find_next_kept_fd(const struct worker_spec *plan, int control, int from)
{
	int next = control >= from ? control : INT_MAX;
	for (size_t i = 0; i < plan->keep_count; i++) {
		if (plan->keep[i] >= from)
			next = MIN(next, plan->keep[i]);
	}
	return next;
}

/* A worker that held a producer's socket would hide the daemon's death, and see other tenants. */
static void close_other_fds(const struct worker_spec *plan, int control)
{
	int from = STDERR_FILENO + 1;
	for (int kept; (kept = find_next_kept_fd(plan, control, from)) != INT_MAX;
	     from = kept + 1) {
		if (from < kept && close_range((unsigned)from, (unsigned)kept - 1, 0)) {
			while (from < kept)
				close(from++);
		}
	}
	closefrom(from);
}

[[noreturn]] static void run_child(const struct worker_spec *plan, int control, pid_t supervisor)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != supervisor)
		_exit(EPIPE);
	prctl(PR_SET_NAME, plan->name);
	if (plan->keep)
		close_other_fds(plan, control);
#ifndef STACKPIPE_SANITIZED /* a sanitizer's shadow memory alone is past any limit */
	if (plan->memory_limit)
		setrlimit(RLIMIT_DATA, &(struct rlimit){ plan->memory_limit, plan->memory_limit });
#endif
	_exit(-plan->main(control, plan->argument));
}

int worker_start(struct worker *worker, struct loop *loop, const struct worker_spec *plan,
		 void (*ready)(struct watch *control))
{
	int sockets[2];
	int err = channel_create_pair(sockets);
	if (err)
		return err;

	pid_t supervisor = getpid(), pid = fork();
	if (!pid) {
		close(sockets[0]);
		run_child(plan, sockets[1], supervisor);
	}
	close_fd(&sockets[1]);
	if (pid < 0) {
		close_fd(&sockets[0]);
		return -errno;
	}

	*worker = (struct worker){ { sockets[0], ready }, loop, pid };
	err = loop ? loop_add(loop, &worker->control) : 0;
	if (err)
		worker_stop(worker);
	return err;
}

int worker_stop(struct worker *worker)
{
	if (!worker->pid)
		return 0;

	int status = 0;
	kill(worker->pid, SIGKILL);
	waitpid(worker->pid, &status, 0);
	worker->pid = 0;
	if (worker->loop)
		loop_remove(worker->loop, &worker->control);
	close_fd(&worker->control.fd);
	return status;
}

static void on_pending_exit(struct watch *pidfd)
{
	struct pending_exit *pending = container_of(pidfd, struct pending_exit, pidfd);
	waitpid(pending->pid, nullptr, 0);
	loop_close(pending->loop, pidfd);
	free(pending);
}

/* Takes ownership of `pidfd` on success. */
static int reap_later(struct worker *worker, int pidfd)
{
	struct pending_exit *pending = malloc(sizeof(*pending));
	if (!pending)
		return -ENOMEM;
	*pending = (struct pending_exit){ { pidfd, on_pending_exit }, worker->loop, worker->pid };
	int err = loop_add(worker->loop, &pending->pidfd);
	if (err)
		free(pending);
	return err;
}

void worker_kill(struct worker *worker)
{
	if (!worker->pid)
		return;
	int pidfd = pidfd_open(worker->pid, 0);
	kill(worker->pid, SIGKILL);
	/* After this wait the process has left user space for good, so it writes to no ring. */
	bool is_exiting = pidfd >= 0 && !poll(&(struct pollfd){ pidfd, POLLIN }, 1, KILL_WAIT_MS);
	if (is_exiting && !reap_later(worker, pidfd)) {
		worker->pid = 0;
		loop_close(worker->loop, &worker->control);
		return;
	}
	close_fd(&pidfd);
	worker_stop(worker);
}

uint64_t worker_get_progress(const struct worker *worker)
{
	clockid_t clock;
	struct timespec cpu_time = {};
	if (!clock_getcpuclockid(worker->pid, &clock))
		clock_gettime(clock, &cpu_time);
	return worker->message_count + (uint64_t)timespec_to_nanos(cpu_time);
}

int worker_receive_within(struct worker *worker, void *message, size_t min_size, size_t max_size,
			  int *fd)
{
	ssize_t size = channel_receive(worker->control.fd, message, max_size, fd, MSG_DONTWAIT);
	worker->message_count += size > 0;
	return size == -EAGAIN ? 0 : size >= (ssize_t)min_size ? 1 : -EPIPE;
}

const char *describe_exit(int status)
{
	static char text[100];
	if (WIFEXITED(status))
		snprintf(text, sizeof(text), "exited (%s)", strerror(WEXITSTATUS(status)));
	else if (WTERMSIG(status) == SIGPROF)
		snprintf(text, sizeof(text), "ran out of its CPU budget");
	else
		snprintf(text, sizeof(text), "was killed by signal %d (%s)", WTERMSIG(status),
			 strsignal(WTERMSIG(status)));
	return text;
}
