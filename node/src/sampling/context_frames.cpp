#include "context_frames.h"

using Internals = v8::internal::Internals;

/* The bit pattern of the small integer 0, which the garbage collector skips. */
static constexpr v8::internal::Address EMPTY_SLOT = 0;

/* The collections that move objects. */
static const auto MOVING_GC_TYPES =
	static_cast<v8::GCType>( // NOLINT(*EnumCastOutOfRange): a bit mask
		v8::kGCTypeScavenge | v8::kGCTypeMinorMarkSweep | v8::kGCTypeMarkSweepCompact);

ContextFrames::ContextFrames(v8::Isolate *own_isolate)
    : isolate(own_isolate), allocator(isolate), slots(allocator.allocate_impl(CAPACITY))
{
	std::fill_n(slots, CAPACITY, EMPTY_SLOT);
	isolate->AddGCPrologueCallback(on_gc_start, this, MOVING_GC_TYPES);
	isolate->AddGCEpilogueCallback(on_gc_end, this, MOVING_GC_TYPES);
}

ContextFrames::~ContextFrames()
{
	isolate->RemoveGCPrologueCallback(on_gc_start, this);
	isolate->RemoveGCEpilogueCallback(on_gc_end, this);
	allocator.deallocate_impl(slots, CAPACITY);
}

ContextFrames::Address *ContextFrames::get_frame_slot() const
{
	return reinterpret_cast<Address *>(reinterpret_cast<char *>(isolate) +
					   Internals::kContinuationPreservedEmbedderDataOffset);
}

void ContextFrames::on_gc_start(v8::Isolate *, v8::GCType, v8::GCCallbackFlags, void *frames)
{
	static_cast<ContextFrames *>(frames)->is_in_gc = true;
}

void ContextFrames::on_gc_end(v8::Isolate *, v8::GCType, v8::GCCallbackFlags, void *argument)
{
	auto *frames = static_cast<ContextFrames *>(argument);
	frames->is_in_gc = false;
	if (uint32_t frame = frames->deferred_frame.exchange(0))
		frames->slots[frame - 1] = *frames->get_frame_slot();
}

bool ContextFrames::set_label_storage(Value storage)
{
	label_storage.Reset(isolate, storage);
	is_enabled = find_labels(get_frame_slot())->IsObject();
	return is_enabled;
}

uint32_t ContextFrames::append_frame(Address frame)
{
	if (frame_count == CAPACITY)
		return 0;
	slots[frame_count] = frame;
	return ++frame_count;
}

uint32_t ContextFrames::capture_frame()
{
	if (!is_enabled)
		return 0;
	Address frame = *get_frame_slot();
	if (frame == *Internals::GetRootSlot(isolate, Internals::kUndefinedValueRootIndex))
		return 0;

	/* The frame may be moving, so on_gc_end() stores its final address. */
	if (is_in_gc) {
		if (!deferred_frame)
			deferred_frame = append_frame(EMPTY_SLOT);
		return deferred_frame;
	}
	uint32_t count = frame_count;
	return count && slots[count - 1] == frame ? count : append_frame(frame);
}

bool ContextFrames::has_frames() const
{
	return frame_count;
}

/* Map::Get() would run JavaScript, which an interrupt handler must not do. */
Value ContextFrames::find_labels(Address *slot) const
{
	auto *frame = v8::internal::ValueHelper::SlotAsValue<v8::Value, false>(slot);
	if (!frame->IsMap())
		return v8::Undefined(isolate);
	v8::Local<v8::Array> entries = v8::Map::Cast(frame)->AsArray();
	for (uint32_t i = 0; i < entries->Length(); i += 2) {
		if (label_storage == get_element(entries, i))
			return get_element(entries, i + 1);
	}
	return v8::Undefined(isolate);
}

LabelSets ContextFrames::take_labels()
{
	LabelSets result;
	for (uint32_t i = 0; i < frame_count; i++) {
		v8::HandleScope scope(isolate);
		result.sets.push_back(
			read_limited_labels(find_labels(&slots[i]), result.truncated_count));
		slots[i] = EMPTY_SLOT;
	}
	frame_count = deferred_frame = 0;
	return result;
}
