#include "heap_sampler.h"

#include <memory>
#include <v8-profiler.h>

#include "base.h"
#include "profile/attributes.h"

static constexpr int MAX_HEAP_STACK_DEPTH = 128;

static v8::HeapProfiler *get_heap_profiler()
{
	return v8::Isolate::GetCurrent()->GetHeapProfiler();
}

HeapSampler::HeapSampler(InlineMaps &own_maps, HeapMode own_mode, int64_t own_interval_bytes)
    : mode(own_mode), maps(own_maps), interval_bytes(own_interval_bytes)
{
	start();
}

void HeapSampler::start()
{
	using Profiler = v8::HeapProfiler;
	int flags = mode == HeapMode::ALLOCATED
			    ? Profiler::kSamplingIncludeObjectsCollectedByMajorGC |
				      Profiler::kSamplingIncludeObjectsCollectedByMinorGC
			    : Profiler::kSamplingNoFlags;
	start_nanos = clock_get_nanos(CLOCK_MONOTONIC);
	// NOLINTBEGIN(*EnumCastOutOfRange): a bit mask
	owns_v8_sampler = get_heap_profiler()->StartSamplingHeapProfiler(
		static_cast<uint64_t>(interval_bytes), MAX_HEAP_STACK_DEPTH,
		static_cast<Profiler::SamplingFlags>(flags));
	// NOLINTEND(*EnumCastOutOfRange)
}

HeapSampler::~HeapSampler()
{
	if (owns_v8_sampler)
		get_heap_profiler()->StopSamplingHeapProfiler();
}

bool HeapSampler::is_running() const
{
	return owns_v8_sampler;
}

/* Adds an entry to the last node. */
static void add_allocation(RawProfile &profile, size_t object_count, size_t object_size)
{
	profile.allocations.push_back({ profile.nodes.size() - 1,
					static_cast<int64_t>(object_count),
					static_cast<int64_t>(object_count * object_size) });
}

/* Returns the string id of the script's name. `name_ids` has those added so far, by script id. */
static uint32_t add_script(RawProfile &profile, const InlineMaps &maps,
			   const v8::AllocationProfile::Node &node,
			   std::unordered_map<int, uint32_t> &name_ids)
{
	auto [entry, is_new] = name_ids.try_emplace(node.script_id);
	if (!is_new)
		return entry->second;
	entry->second = profile.add_string(read_string(node.script_name));
	if (std::optional<stackpipe_script_map> map = maps.find_map(node.script_id)) {
		map->script = entry->second;
		profile.script_maps.push_back(*map);
	}
	return entry->second;
}

static void add_allocation_tree(RawProfile &profile, const InlineMaps &maps,
				const v8::AllocationProfile::Node *root)
{
	std::vector<std::pair<const v8::AllocationProfile::Node *, uint32_t>> pending = { { root,
											    0 } };
	std::unordered_map<int, uint32_t> script_name_ids;
	while (!pending.empty()) {
		auto [node, parent] = pending.back();
		pending.pop_back();
		for (size_t i = node->children.size(); i--;)
			pending.emplace_back(node->children[i], profile.nodes.size());
		profile.nodes.push_back({ parent, profile.add_string(read_string(node->name)),
					  add_script(profile, maps, *node, script_name_ids),
					  static_cast<uint32_t>(node->script_id),
					  clamp_position(node->line_number),
					  clamp_position(node->column_number) });
		for (const v8::AllocationProfile::Allocation &entry : node->allocations)
			add_allocation(profile, entry.count, entry.size);
	}
}

static void add_external_memory(RawProfile &profile)
{
	v8::HeapStatistics statistics;
	v8::Isolate::GetCurrent()->GetHeapStatistics(&statistics);
	profile.nodes.push_back({ .name = profile.add_string("(external)") });
	add_allocation(profile, 1, statistics.external_memory());
}

static void convert_to_allocated(RawProfile &profile, int64_t duration_nanos)
{
	for (stackpipe_allocation &entry : profile.allocations)
		entry = { .node = entry.node,
			  .alloc_objects = entry.inuse_objects,
			  .alloc_bytes = entry.inuse_bytes };
	profile.resource.push_back({ .key = profile.add_string(ATTRIBUTE_TEMPORALITY),
				     .text = profile.add_string("delta") });
	profile.info.kind = STACKPIPE_ALLOC;
	profile.info.duration_nanos = duration_nanos;
}

RawProfile HeapSampler::take_profile()
{
	RawProfile profile;
	v8::HandleScope scope(v8::Isolate::GetCurrent());
	std::unique_ptr<v8::AllocationProfile> source(
		owns_v8_sampler ? get_heap_profiler()->GetAllocationProfile() : nullptr);
	if (!source)
		return profile;

	maps.archive_pending_maps();
	add_allocation_tree(profile, maps, source->GetRootNode());
	profile.info.interval = interval_bytes;
	profile.info.time_nanos = clock_get_nanos(CLOCK_REALTIME);
	if (mode == HeapMode::IN_USE) {
		add_external_memory(profile);
		profile.info.kind = STACKPIPE_HEAP;
		return profile;
	}

	/* V8 keeps the samples of collected objects until its sampler stops. */
	convert_to_allocated(profile, clock_get_nanos(CLOCK_MONOTONIC) - start_nanos);
	get_heap_profiler()->StopSamplingHeapProfiler();
	start();
	return profile;
}
