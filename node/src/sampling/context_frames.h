/*
 * Finds the labels that were active at each sample.
 *
 * Node keeps the values of all AsyncLocalStorage instances in a Map, the context frame, which is
 * V8's continuation-preserved embedder data. That slot is Node's, and is only read here. A signal
 * handler cannot call V8, so it copies the slot into an array that is registered as GC roots. The
 * JavaScript thread later looks up the labels in each captured frame through V8's API.
 */
#pragma once

#include <atomic>

#include "labels.h"

struct LabelSets {
	std::vector<Labels> sets;
	size_t truncated_count = 0;
};

/* Belongs to the isolate's thread. */
class ContextFrames
{
public:
	static constexpr uint32_t CAPACITY = 1024;

	explicit ContextFrames(v8::Isolate *isolate);
	~ContextFrames();

	/*
	 * Call inside `storage.run()`. Returns false if the current frame lacks `storage`, as under
	 * --no-async-context-frame.
	 */
	bool set_label_storage(Value storage);

	/* Async-signal-safe. Returns the current frame's index plus one, or 0 if there is none. */
	uint32_t capture_frame();

	/* Any thread may call it. */
	bool has_frames() const;

	/* Returns the labels of each frame, by index, and releases the frames. Block SIGPROF first.
	 */
	LabelSets take_labels();

private:
	using Address = v8::internal::Address;

	/* The allocator behind v8::LocalVector. The collector updates the addresses in its arrays.
	 */
	struct RootAllocator : v8::internal::StrongRootAllocatorBase {
		explicit RootAllocator(v8::Isolate *isolate) : StrongRootAllocatorBase(isolate)
		{
		}
		using StrongRootAllocatorBase::allocate_impl;
		using StrongRootAllocatorBase::deallocate_impl;
	};

	static void on_gc_start(v8::Isolate *, v8::GCType, v8::GCCallbackFlags, void *frames);
	static void on_gc_end(v8::Isolate *, v8::GCType, v8::GCCallbackFlags, void *frames);

	Address *get_frame_slot() const;
	uint32_t append_frame(Address frame);
	Value find_labels(Address *slot) const;

	v8::Isolate *isolate;
	v8::Global<v8::Value> label_storage;
	RootAllocator allocator;
	Address *slots;

	/* The signal handler interrupts the thread that uses these, so they are atomic. */
	std::atomic<uint32_t> frame_count = 0;
	std::atomic<uint32_t> deferred_frame = 0; /* reserved by a sample during this GC */
	std::atomic<bool> is_enabled = false, is_in_gc = false;
};
