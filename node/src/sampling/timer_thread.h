/* Background threads that receive none of the process's signals. */
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <pthread.h>

#include "base.h"
#include "cpu_accounting.h"

/* Returns 0 or a negative errno. */
[[nodiscard]] int start_thread(pthread_t &thread, void *(*entry_point)(void *), void *argument);

class TimerThread
{
public:
	/* Calls `on_timer` at once, then after the nanoseconds that it returns or after wake(). */
	explicit TimerThread(std::function<int64_t()> on_timer);
	~TimerThread();

	void wake();

private:
	enum class Request {
		NONE,
		WAKE,
		EXIT
	};

	static void *run_loop(void *argument);
	void send_request(Request request);

	std::function<int64_t()> on_timer;
	std::mutex lock;
	std::condition_variable request_changed;
	Request pending_request = Request::NONE;
	pthread_t thread = {};
	int start_error;
};
