#include "thread_state.h"

#include <utility>

static thread_local ThreadState *current_state;

ManualProfiler::ManualProfiler(TickRecorder &recorder, InlineMaps &maps, TimeOptions options,
			       const std::function<void()> &request_interrupt)
    : sampler(recorder, maps, options), timer([this, &recorder, request_interrupt] {
	      recorder.drain_logs();
	      if (recorder.frames.has_frames())
		      request_interrupt();
	      return sampler.get_poll_interval_nanos();
      })
{
}

ThreadState::ThreadState(v8::Isolate *own_isolate)
    : recorder(own_isolate), isolate(own_isolate), context(isolate, isolate->GetCurrentContext()),
      cleanup_hook(node::AddEnvironmentCleanupHook(isolate, clean_up, nullptr))
{
	uv_async_init(node::GetCurrentEventLoop(isolate), &async_handle,
		      [](uv_async_t *) { current_state->handle_requests(); });
	uv_unref(reinterpret_cast<uv_handle_t *>(&async_handle));
}

void ThreadState::initialize()
{
	if (!current_state)
		current_state = new ThreadState(v8::Isolate::GetCurrent());
}

ThreadState *ThreadState::get_current()
{
	return current_state;
}

void ThreadState::clean_up(void *, void (*on_done)(void *), void *argument)
{
	ThreadState *state = current_state;
	state->stop_continuous();
	state->run_in_context([state] { state->manual.reset(); });
	state->heap_sampler.reset();
	state->inline_maps.reset();
	state->finish_cleanup = [on_done, argument] { on_done(argument); };
	uv_close(reinterpret_cast<uv_handle_t *>(&state->async_handle), [](uv_handle_t *) {
		std::function<void()> finish = std::move(current_state->finish_cleanup);
		delete std::exchange(current_state, nullptr);
		finish();
	});
}

void ThreadState::run_in_context(const std::function<void()> &work)
{
	v8::HandleScope scope(isolate);
	v8::Context::Scope context_scope(context.Get(isolate));
	bool was_in_profiler = std::exchange(is_in_profiler, true);
	work();
	is_in_profiler = was_in_profiler;
}

/* V8's interrupt reaches a busy thread, and the async handle an idle one. */
void ThreadState::request_interrupt()
{
	/* An idle thread runs no interrupts, so more than one would accumulate. */
	if (!is_interrupt_pending.exchange(true))
		isolate->RequestInterrupt(
			[](v8::Isolate *, void *) {
				if (!current_state)
					return;
				current_state->is_interrupt_pending = false;
				current_state->handle_requests();
			},
			nullptr);
	uv_async_send(&async_handle);
}

void ThreadState::handle_requests()
{
	run_in_context([this] {
		if (recorder.frames.has_frames())
			recorder.resolve_labels();
		if (inline_maps)
			inline_maps->archive_pending_maps();
		if (!continuous || !flush_participant)
			return;
		flush_participant->flush_if_requested([this] { continuous->flush(); });
		continuous->rotate_if_due();
	});
}

InlineMaps &ThreadState::get_inline_maps()
{
	return inline_maps ? *inline_maps : inline_maps.emplace([this] { request_interrupt(); });
}

void ThreadState::start_continuous(ContinuousOptions options)
{
	if (continuous)
		return;
	auto interrupt = [this] { request_interrupt(); };
	continuous.emplace(recorder, get_inline_maps(), heap_sampler ? &*heap_sampler : nullptr,
			   std::move(options), interrupt);
	flush_participant.emplace(interrupt);
}

void ThreadState::stop_continuous()
{
	run_in_context([this] { continuous.reset(); });
	flush_participant.reset();
}

void ThreadState::flush_at_heap_limit(bool has_earlier_callback)
{
	has_earlier_heap_limit_callback = has_earlier_callback;
	isolate->AddNearHeapLimitCallback(handle_heap_limit, nullptr);
}

/* Unless this returns a higher limit, V8 ends the process as it would have. */
size_t ThreadState::handle_heap_limit(void *, size_t current_limit, size_t initial_limit)
{
	constexpr size_t HEADROOM = 32 * MIB;
	ThreadState *state = current_state;
	if (!state || !state->continuous)
		return current_limit;
	/* Taking a profile allocates, so let it finish. The new limit calls this again. */
	if (state->is_in_profiler)
		return std::max(current_limit, initial_limit + HEADROOM);

	state->run_in_context([state] { state->continuous->flush(); });
	if (!state->has_earlier_heap_limit_callback)
		return current_limit;
	state->isolate->RemoveNearHeapLimitCallback(handle_heap_limit, 0);
	return current_limit + HEADROOM;
}

void ThreadState::start_manual(TimeOptions options)
{
	manual.emplace(recorder, get_inline_maps(), options, [this] { request_interrupt(); });
}
