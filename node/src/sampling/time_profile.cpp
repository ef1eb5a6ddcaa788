#include "time_profile.h"

#include <algorithm>
#include <utility>

#include "base.h"
#include "raw_profile.h"

static constexpr uint32_t NO_NODE = UINT32_MAX;

static void write_line_hits(stackpipe_writer *writer, const v8::CpuProfileNode &source, uint32_t id)
{
	std::vector<v8::CpuProfileNode::LineTick> ticks(source.GetHitLineCount());
	if (!source.GetLineTicks(ticks.data(), source.GetHitLineCount()))
		return;
	for (const auto &tick : ticks) {
		stackpipe_line_hits row = { .node = id,
					    .line = clamp_position(tick.line),
					    .hits = tick.hit_count };
#if V8_MAJOR_VERSION >= 14
		row.column = clamp_position(tick.column);
#endif
		stackpipe_add_line_hits(writer, &row, 1);
	}
}

/* Returns the written id for each of V8's node ids. */
static std::vector<uint32_t> write_nodes(stackpipe_writer *writer, const TimeProfile &profile)
{
	std::vector<uint32_t> ids;
	ScriptWriter scripts(writer, *profile.maps);
	std::vector<std::pair<const v8::CpuProfileNode *, uint32_t>> pending = {
		{ profile.tree->GetTopDownRoot(), 0 }
	};
	while (!pending.empty()) {
		auto [source, parent] = pending.back();
		pending.pop_back();
		stackpipe_node node = { parent,
					stackpipe_add_static_string(writer,
								    source->GetFunctionNameStr()),
					scripts.write_script(source->GetScriptId(),
							     source->GetScriptResourceNameStr()),
					static_cast<uint32_t>(source->GetScriptId()),
					clamp_position(source->GetLineNumber()),
					clamp_position(source->GetColumnNumber()),
					source->GetHitCount() };
		uint32_t id = stackpipe_add_nodes(writer, &node, 1), v8_id = source->GetNodeId();
		ids.resize(std::max<size_t>(ids.size(), v8_id + 1));
		ids[v8_id] = id;
		if (profile.writes_line_hits)
			write_line_hits(writer, *source, id);
		for (int i = source->GetChildrenCount(); i--;)
			pending.emplace_back(source->GetChild(i), id);
	}
	return ids;
}

/*
 * Returns a context for each tick, with NO_NODE if V8 dropped its sample. V8 also takes samples
 * without a signal, which match no tick.
 */
static std::vector<stackpipe_context> match_samples_to_ticks(const TimeProfile &profile,
							     const std::vector<uint32_t> &node_ids)
{
	const std::deque<Tick> &ticks = profile.batch.ticks;
	std::vector<stackpipe_context> contexts(ticks.size(), { .node = NO_NODE });
	for (int i = 0; i < profile.tree->GetSamplesCount(); i++) {
		int64_t micros = profile.tree->GetSampleTimestamp(i);
		auto tick = std::ranges::lower_bound(ticks, micros, {}, &Tick::end_micros);
		if (tick != ticks.end() && tick->start_micros <= micros)
			contexts[static_cast<size_t>(tick - ticks.begin())] = {
				.node = node_ids[profile.tree->GetSample(i)->GetNodeId()],
				.timestamp_nanos =
					micros * MICROSECOND + profile.epoch_offset_nanos,
			};
	}
	return contexts;
}

static void write_contexts(stackpipe_writer *writer, const TickBatch &batch,
			   std::vector<stackpipe_context> contexts)
{
	std::vector<uint32_t> label_set_ids = { 0 };
	for (const Labels &labels : batch.label_sets)
		label_set_ids.push_back(write_labels(writer, labels));

	int64_t cpu_nanos = 0;
	for (size_t i = 0; i < contexts.size(); i++) {
		cpu_nanos += batch.ticks[i].cpu_nanos;
		if (contexts[i].node == NO_NODE)
			continue;
		contexts[i].labels = label_set_ids[batch.ticks[i].labels];
		contexts[i].cpu_nanos = std::exchange(cpu_nanos, 0);
		stackpipe_add_contexts(writer, &contexts[i], 1);
	}
}

stackpipe_info TimeProfile::write(stackpipe_writer *writer) const
{
	write_contexts(writer, batch, match_samples_to_ticks(*this, write_nodes(writer, *this)));
	if (batch.truncated_label_count) {
		std::string comment =
			"truncated labels: " + std::to_string(batch.truncated_label_count);
		stackpipe_add_comment(writer,
				      stackpipe_add_string(writer, comment.data(), comment.size()));
	}

	stackpipe_info result = info;
	result.kind = STACKPIPE_TIME;
	result.flags = STACKPIPE_HAS_CPU_TIME;
	result.start_time_nanos = tree->GetStartTime() * MICROSECOND + epoch_offset_nanos;
	result.duration_nanos = (tree->GetEndTime() - tree->GetStartTime() + 1) * MICROSECOND;
	return result;
}

bool TimeProfile::has_stalled() const
{
	constexpr int64_t MAX_TICKS_WITHOUT_SAMPLE = 200;
	int count = tree->GetSamplesCount();
	int64_t last_sample_micros = count ? tree->GetSampleTimestamp(count - 1) : 0;
	return batch.ticks.size() > MAX_TICKS_WITHOUT_SAMPLE &&
	       (batch.ticks.end() - MAX_TICKS_WITHOUT_SAMPLE)->start_micros > last_sample_micros;
}
