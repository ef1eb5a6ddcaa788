#include "supervisor/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static void on_signal(struct watch *watch)
{
	struct loop *loop = container_of(watch, struct loop, signals);
	struct signalfd_siginfo info;
	if (read(watch->fd, &info, sizeof(info)) == sizeof(info)) {
		loop->signal = (int)info.ssi_signo;
		loop->signal_is_from_terminal = info.ssi_code == SI_KERNEL;
	}
}

int loop_init(struct loop *loop)
{
	sigset_t stop_signals;
	sigemptyset(&stop_signals);
	sigaddset(&stop_signals, SIGINT);
	sigaddset(&stop_signals, SIGTERM);
	struct sigaction hangup;
	if (!sigaction(SIGHUP, nullptr, &hangup) &&
	    hangup.sa_handler != SIG_IGN) /* not under nohup */
		sigaddset(&stop_signals, SIGHUP);

	/* Blocked too, so that a closed pipe and `ulimit -f` are errors with a message. */
	sigset_t blocked = stop_signals;
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, nullptr);
	signal(SIGCHLD, SIG_DFL); /* if it was inherited as ignored, no exit status would be kept */

	*loop = (struct loop){ .epoll = epoll_create1(EPOLL_CLOEXEC),
			       .signals.ready = on_signal,
			       .stop_signals = stop_signals };
	loop->signals.fd =
		loop->epoll < 0 ? -1 : signalfd(-1, &stop_signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return loop->signals.fd < 0 ? -errno : loop_add(loop, &loop->signals);
}

void loop_free(struct loop *loop)
{
	close_fd(&loop->signals.fd);
	close_fd(&loop->epoll);
	if (!loop->signal)
		sigprocmask(SIG_UNBLOCK, &loop->stop_signals, nullptr);
}

int loop_add(struct loop *loop, struct watch *watch)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = watch };
	return epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->fd, &event) ? -errno : 0;
}

void loop_remove(struct loop *loop, struct watch *watch)
{
	if (watch->fd >= 0)
		epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, nullptr);
	for (int i = 0; i < loop->event_count; i++) {
		if (loop->events[i].data.ptr == watch)
			loop->events[i].data.ptr = nullptr;
	}
}

void loop_close(struct loop *loop, struct watch *watch)
{
	loop_remove(loop, watch);
	close_fd(&watch->fd);
}

void loop_run_once(struct loop *loop, int64_t deadline)
{
	loop->event_count = epoll_wait(loop->epoll, loop->events, ARRAY_SIZE(loop->events),
				       deadline_to_timeout_ms(deadline));
	for (int i = 0; i < loop->event_count; i++) {
		struct watch *watch = loop->events[i].data.ptr;
		if (watch)
			watch->ready(watch);
	}
	loop->event_count = 0;
}

void raise_fatal_signal(int number)
{
	sigset_t signal_set;
	sigemptyset(&signal_set);
	sigaddset(&signal_set, number);
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &signal_set, nullptr);
	_exit(128 + number);
}
