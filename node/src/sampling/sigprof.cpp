#include "sigprof.h"

#include <atomic>
#include <cerrno>
#include <mutex>
#include <optional>
#include <unistd.h>
#include <uv.h>

namespace
{

std::mutex disposition_lock;
std::atomic<void (*)(int, siginfo_t *, void *)> v8_handler;
std::atomic<void (*)(int)> libuv_handler;
std::atomic<SampleCallback> sample_callback;
std::optional<struct sigaction> action_before_ignore;

struct SignalArguments {
	siginfo_t *info;
	void *context;
};

void call_v8_handler(void *argument)
{
	const auto *arguments = static_cast<SignalArguments *>(argument);
	v8_handler.load()(SIGPROF, arguments->info, arguments->context);
}

void handle_sigprof(int, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	SignalArguments arguments = { info, context };
	/* V8 uses pthread_kill(). Any other SIGPROF is for the program's listeners. */
	if (info->si_code == SI_TKILL || !libuv_handler)
		sample_callback.load()(call_v8_handler, &arguments);
	else
		libuv_handler.load()(SIGPROF);
	errno = saved_errno;
}

/*
 * libuv sets the disposition for a signal's first handle and resets it after the last one, so a
 * handle that is never closed prevents both. Its loop is private, as a worker's does not last.
 */
void open_permanent_handle()
{
	static uv_loop_t loop;
	static uv_signal_t handle;
	struct sigaction previous = {}, current = {};
	sigaction(SIGPROF, nullptr, &previous);
	if (uv_loop_init(&loop) || uv_signal_init(&loop, &handle) ||
	    uv_signal_start(&handle, [](uv_signal_t *, int) {}, SIGPROF))
		return;

	sigaction(SIGPROF, nullptr, &current);
	if (!(current.sa_flags & SA_SIGINFO))
		libuv_handler = current.sa_handler;
	if (previous.sa_flags & SA_SIGINFO) /* another profiler is sampling already */
		sigaction(SIGPROF, &previous, nullptr);
}

} // namespace

void sigprof_reserve()
{
	static std::once_flag once;
	std::call_once(once, open_permanent_handle);
}

void sigprof_wrap_v8_handler(SampleCallback callback)
{
	/* V8 installs its handler whenever sampling starts. Any other handler may wrap this one. */
	std::scoped_lock guard(disposition_lock);
	struct sigaction action = {};
	sigaction(SIGPROF, nullptr, &action);
	if (!v8_handler && action.sa_flags & SA_SIGINFO)
		v8_handler = action.sa_sigaction;
	if (v8_handler && action.sa_sigaction == v8_handler) {
		sample_callback = callback;
		action.sa_sigaction = handle_sigprof;
		sigaction(SIGPROF, &action, nullptr);
	}
}

void sigprof_ignore()
{
	std::scoped_lock guard(disposition_lock);
	struct sigaction ignore = {};
	ignore.sa_handler = SIG_IGN;
	if (!action_before_ignore)
		sigaction(SIGPROF, &ignore, &action_before_ignore.emplace());
}

void sigprof_restore()
{
	std::scoped_lock guard(disposition_lock);
	struct sigaction current = {};
	sigaction(SIGPROF, nullptr, &current);
	if (action_before_ignore && current.sa_handler == SIG_IGN)
		sigaction(SIGPROF, &*action_before_ignore, nullptr);
	action_before_ignore.reset();
}

SigprofBlocker::SigprofBlocker()
{
	sigset_t mask;
	sigemptyset(&mask);
	sigaddset(&mask, SIGPROF);
	pthread_sigmask(SIG_BLOCK, &mask, &previous_mask);
}

SigprofBlocker::~SigprofBlocker()
{
	pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
}
