/*
 * Delivers every thread's unfinished period before a signal or execve() ends the program. A
 * JavaScript signal listener cannot do that, because it never runs during a busy loop.
 */
#pragma once

#include <functional>

/* A thread that has a profile to flush. */
class FlushParticipant
{
public:
	/* Any thread may call `request_interrupt`, which must lead to a call of
	 * flush_if_requested(). */
	explicit FlushParticipant(std::function<void()> request_interrupt);
	~FlushParticipant();

	/* Does not return if a signal is about to end the process. */
	void flush_if_requested(const std::function<void()> &flush);

	const std::function<void()> request_interrupt;
};

void request_process_flush();

/* Waits at most a second for every participant. */
void wait_for_process_flush();

/*
 * Makes `signal_number` flush the process before it has its current effect. A listener that the
 * program adds later replaces this.
 */
void flush_before_signal(int signal_number);
