/* A raw profile in ordinary memory: a heap profile of V8's, or a tree from JavaScript. */
#pragma once

#include <algorithm>

#include "labels.h"

/* Strings and label sets have ids from 1, as in a new writer. */
struct RawProfile {
	std::vector<std::string> strings;
	std::vector<Labels> label_sets;
	std::vector<stackpipe_label> resource;
	std::vector<stackpipe_node> nodes;
	std::vector<stackpipe_line_hits> line_hits;
	std::vector<stackpipe_script_map> script_maps;
	std::vector<stackpipe_context> contexts;
	std::vector<stackpipe_allocation> allocations;
	stackpipe_info info = { sizeof(stackpipe_info) };

	uint32_t add_string(std::string text);

	/* Returns the argument for stackpipe_commit(). */
	stackpipe_info write(stackpipe_writer *writer) const;
};

/* A line or column of V8's is negative in a wrapper that the script's offset is meant to hide. */
inline uint32_t clamp_position(int position)
{
	return static_cast<uint32_t>(std::max(position, 0));
}
