/* The process's SIGPROF disposition. V8 samples in a handler for that signal. */
#pragma once

#include <csignal>

/* Calls `sample_stack(argument)`, which is V8's handler, in the signal handler. */
using SampleCallback = void (*)(void (*sample_stack)(void *), void *argument);

/*
 * Call before V8 starts sampling. From then on, a listener that the program adds to SIGPROF or
 * removes from it leaves the disposition unchanged.
 */
void sigprof_reserve();

/* Call after V8 starts sampling. Routes each of its samples through `callback`. */
void sigprof_wrap_v8_handler(SampleCallback callback);

/* Discards the pending SIGPROF and all later ones, since one would kill a new program image. */
void sigprof_ignore();
void sigprof_restore();

/* Defers samples of the calling thread while it exists. */
class SigprofBlocker
{
public:
	SigprofBlocker();
	~SigprofBlocker();

private:
	sigset_t previous_mask;
};
