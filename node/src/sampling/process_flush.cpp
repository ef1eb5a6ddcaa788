#include "process_flush.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>
#include <semaphore.h>
#include <set>

#include "timer_thread.h"

namespace
{

constexpr std::chrono::seconds FLUSH_TIMEOUT(1);

struct FlushState {
	std::mutex lock;
	std::condition_variable changed;
	std::set<FlushParticipant *> participants, unflushed;
	struct sigaction previous_actions[NSIG] = {};
	sem_t signal_received = {};
	std::atomic<int> pending_signal = 0;
};

/* Never destroyed, as threads use it while the process exits. */
FlushState &flush_state = *new FlushState;

void handle_termination_signal(int signal_number)
{
	int saved_errno = errno, no_signal = 0;
	if (flush_state.pending_signal.compare_exchange_strong(no_signal, signal_number))
		sem_post(&flush_state.signal_received);
	errno = saved_errno;
}

/* Returns only if another library handles the signal, or in a container's first process. */
void raise_with_previous_action(int signal_number)
{
	sigset_t mask;
	sigemptyset(&mask);
	sigaddset(&mask, signal_number);
	sigaction(signal_number, &flush_state.previous_actions[signal_number], nullptr);
	raise(signal_number);
	pthread_sigmask(SIG_UNBLOCK, &mask, nullptr);
	pthread_sigmask(SIG_BLOCK, &mask, nullptr);
}

void *run_signal_thread(void *)
{
	pthread_setname_np(pthread_self(), PROFILER_THREAD_NAME);
	for (;;) {
		if (sem_wait(&flush_state.signal_received))
			continue;
		request_process_flush();
		wait_for_process_flush();
		raise_with_previous_action(flush_state.pending_signal);

		std::scoped_lock guard(flush_state.lock);
		flush_state.pending_signal = 0;
		flush_state.changed.notify_all();
	}
}

/* Waits while a signal is pending, or the program could exit normally before it takes effect. */
void complete_flush(FlushParticipant *participant, std::unique_lock<std::mutex> &guard)
{
	flush_state.unflushed.erase(participant);
	flush_state.changed.notify_all();
	flush_state.changed.wait(guard, [] { return !flush_state.pending_signal; });
}

} // namespace

FlushParticipant::FlushParticipant(std::function<void()> callback)
    : request_interrupt(std::move(callback))
{
	std::scoped_lock guard(flush_state.lock);
	flush_state.participants.insert(this);
}

FlushParticipant::~FlushParticipant()
{
	std::unique_lock guard(flush_state.lock);
	flush_state.participants.erase(this);
	complete_flush(this, guard);
}

void FlushParticipant::flush_if_requested(const std::function<void()> &flush)
{
	std::unique_lock guard(flush_state.lock);
	if (!flush_state.unflushed.contains(this))
		return;
	guard.unlock();
	flush();
	guard.lock();
	complete_flush(this, guard);
}

void request_process_flush()
{
	std::scoped_lock guard(flush_state.lock);
	flush_state.unflushed = flush_state.participants;
	for (FlushParticipant *participant : flush_state.participants)
		participant->request_interrupt();
}

void wait_for_process_flush()
{
	std::unique_lock guard(flush_state.lock);
	flush_state.changed.wait_for(guard, FLUSH_TIMEOUT,
				     [] { return flush_state.unflushed.empty(); });
}

void flush_before_signal(int signal_number)
{
	static pthread_t thread;
	static const bool has_thread = !sem_init(&flush_state.signal_received, 0, 0) &&
				       !start_thread(thread, run_signal_thread, nullptr);
	struct sigaction action = {};
	sigaction(signal_number, nullptr, &action);
	if (!has_thread || action.sa_handler == SIG_IGN ||
	    action.sa_handler == handle_termination_signal)
		return;

	flush_state.previous_actions[signal_number] = action;
	action = {};
	action.sa_handler = handle_termination_signal;
	action.sa_flags = SA_RESTART;
	sigaction(signal_number, &action, nullptr);
}
