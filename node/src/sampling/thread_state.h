/* The profilers of one JavaScript thread, and the interrupts through which they reach it. */
#pragma once

#include <list>
#include <node.h>
#include <uv.h>

#include "continuous_profiler.h"
#include "process_flush.h"

/* The time profiler that the API starts and stops. */
struct ManualProfiler {
	ManualProfiler(TickRecorder &recorder, InlineMaps &maps, TimeOptions options,
		       const std::function<void()> &request_interrupt);

	TimeSampler sampler;
	TimerThread timer;
};

class ThreadState
{
public:
	/* Creates the calling thread's state unless it exists. It ends with Node's environment. */
	static void initialize();

	/* Returns null before initialize() and after the environment's cleanup. */
	static ThreadState *get_current();

	void start_continuous(ContinuousOptions options);
	void stop_continuous();

	/*
	 * Flushes the continuous profiler before the heap limit ends the process. V8 calls only the
	 * latest such callback, so the caller must say whether Node has added one.
	 */
	void flush_at_heap_limit(bool has_earlier_callback);

	void start_manual(TimeOptions options);

	/* Maps are collected from the first call on, which starting any profiler makes. */
	InlineMaps &get_inline_maps();

	/* Does what other threads have requested. It runs no JavaScript, so it may interrupt any.
	 */
	void handle_requests();

	/* Heap profiles must be taken through this, since that can reach the heap limit. */
	void run_in_context(const std::function<void()> &work);

	TickRecorder recorder;
	std::optional<HeapSampler> heap_sampler;
	std::optional<ContinuousProfiler> continuous;
	std::optional<ManualProfiler> manual;
	std::list<DaemonClient> clients; /* of send(): the latest, and those that hold profiles */

private:
	explicit ThreadState(v8::Isolate *isolate);

	static void clean_up(void *, void (*on_done)(void *), void *argument);
	static size_t handle_heap_limit(void *, size_t current_limit, size_t initial_limit);
	void request_interrupt();

	v8::Isolate *isolate;
	v8::Global<v8::Context> context;
	std::optional<InlineMaps> inline_maps;
	std::optional<FlushParticipant> flush_participant;
	uv_async_t async_handle = {};
	std::atomic<bool> is_interrupt_pending = false;
	bool is_in_profiler = false, has_earlier_heap_limit_callback = false;
	node::AsyncCleanupHookHandle cleanup_hook;
	std::function<void()> finish_cleanup;
};
