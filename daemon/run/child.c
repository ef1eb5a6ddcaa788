#include "daemon/run/child.h"

#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

static constexpr int EXIT_NOT_EXECUTABLE = 126;
static constexpr int EXIT_NOT_FOUND = 127;

static void handle_signal(struct watch *watch)
{
	struct child *child = container_of(watch, struct child, signals);
	struct signalfd_siginfo info;
	if (read(watch->fd, &info, sizeof(info)) != sizeof(info) || !child->pid)
		return;
	if (info.ssi_signo != SIGCHLD && info.ssi_code != SI_KERNEL)
		kill(child->pid, (int)info.ssi_signo);
	if (waitpid(child->pid, &child->status, WNOHANG) > 0)
		child->pid = 0;
}

/* The loop watches the stop signals itself. */
[[nodiscard]] static int watch_signals(struct child *child)
{
	static const int signals[] = { SIGCHLD, SIGQUIT, SIGUSR1, SIGUSR2 };
	sigset_t mask;
	sigemptyset(&mask);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaddset(&mask, signals[i]);
	sigprocmask(SIG_BLOCK, &mask, nullptr);
	child->signals =
		(struct watch){ signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK), handle_signal };
	return child->signals.fd < 0 ? -errno : loop_add(child->loop, &child->signals);
}

[[nodiscard]] static int spawn_unblocked(pid_t *pid, const char *const *argv)
{
	sigset_t empty_mask;
	sigemptyset(&empty_mask);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &empty_mask);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	int err = -posix_spawnp(pid, argv[0], nullptr, &attributes, (char *const *)argv, environ);
	posix_spawnattr_destroy(&attributes);
	return err;
}

int child_start(struct child *child, struct loop *loop, const char *const *argv,
		struct error *error)
{
	*child = (struct child){ .loop = loop };
	int err = watch_signals(child);
	if (!err)
		err = spawn_unblocked(&child->pid, argv);
	return err ? error_set(error, -err, "cannot run %s: %s", argv[0], strerror(-err)) : 0;
}

int child_get_start_failure_status(int err)
{
	return err == -ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

void child_forward_signal(struct child *child)
{
	/* A terminal signals the whole process group, so the child has received that one. */
	if (child->loop->signal && child->pid && !child->loop->signal_is_from_terminal)
		kill(child->pid, child->loop->signal);
	child->loop->signal = 0;
}

int child_propagate_exit(const struct child *child)
{
	if (WIFEXITED(child->status))
		return WEXITSTATUS(child->status);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	raise_fatal_signal(WTERMSIG(child->status));
}
