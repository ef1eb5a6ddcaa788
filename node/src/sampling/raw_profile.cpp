#include "raw_profile.h"

uint32_t RawProfile::add_string(std::string text)
{
	if (text.empty())
		return 0;
	strings.push_back(std::move(text));
	return static_cast<uint32_t>(strings.size());
}

stackpipe_info RawProfile::write(stackpipe_writer *writer) const
{
	for (const std::string &text : strings)
		stackpipe_add_string(writer, text.data(), text.size());
	std::vector<uint32_t> label_set_ids = { 0 }; /* an empty set gets no id */
	for (const Labels &labels : label_sets)
		label_set_ids.push_back(write_labels(writer, labels));
	stackpipe_add_resource(writer, resource.data(), resource.size());
	stackpipe_add_nodes(writer, nodes.data(), nodes.size());
	stackpipe_add_script_maps(writer, script_maps.data(), script_maps.size());
	stackpipe_add_line_hits(writer, line_hits.data(), line_hits.size());
	for (stackpipe_context context : contexts) {
		context.labels =
			context.labels < label_set_ids.size() ? label_set_ids[context.labels] : 0;
		stackpipe_add_contexts(writer, &context, 1);
	}
	stackpipe_add_allocations(writer, allocations.data(), allocations.size());
	return info;
}
