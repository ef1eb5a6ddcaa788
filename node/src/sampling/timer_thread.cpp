#include "timer_thread.h"

#include <csignal>
#include <cstring>
#include <utility>

#include "warning.h"

int start_thread(pthread_t &thread, void *(*entry_point)(void *), void *argument)
{
	sigset_t all_signals, previous_mask;
	sigfillset(&all_signals);
	pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
	int err = pthread_create(&thread, nullptr, entry_point, argument);
	pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
	if (err)
		warn_once(Warning::NO_THREAD,
			  "profiles may be incomplete: cannot start a thread: %s", strerror(err));
	return -err;
}

TimerThread::TimerThread(std::function<int64_t()> callback)
    : on_timer(std::move(callback)), start_error(start_thread(thread, run_loop, this))
{
}

TimerThread::~TimerThread()
{
	send_request(Request::EXIT);
	if (!start_error)
		pthread_join(thread, nullptr);
}

void TimerThread::wake()
{
	send_request(Request::WAKE);
}

void TimerThread::send_request(Request request)
{
	std::unique_lock guard(lock);
	pending_request = request;
	guard.unlock();
	request_changed.notify_one();
}

void *TimerThread::run_loop(void *argument)
{
	/* With the default policy, waking this thread would preempt the JavaScript thread. */
	sched_param priority = {};
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority);
	pthread_setname_np(pthread_self(), PROFILER_THREAD_NAME);
	cpu_find_profiler_threads();

	auto *timer = static_cast<TimerThread *>(argument);
	for (Request request = Request::NONE; request != Request::EXIT;) {
		std::chrono::nanoseconds timeout(timer->on_timer());
		std::unique_lock guard(timer->lock);
		timer->request_changed.wait_for(guard, timeout, [timer] {
			return timer->pending_request != Request::NONE;
		});
		request = std::exchange(timer->pending_request, Request::NONE);
	}
	cpu_get_non_javascript_nanos(); /* the last reading of this thread's clock */
	return nullptr;
}
