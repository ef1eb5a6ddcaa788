/* A stopped CPU profile of V8's, with the ticks that were recorded beside it. */
#pragma once

#include <memory>
#include <v8-profiler.h>

#include "inline_maps.h"
#include "tick_log.h"

/* V8 no longer modifies it, so any thread may write it. */
struct TimeProfile {
	struct Deleter {
		void operator()(v8::CpuProfile *profile) const
		{
			profile->Delete();
		}
	};

	std::unique_ptr<v8::CpuProfile, Deleter> tree;
	TickBatch batch;
	const InlineMaps *maps = nullptr;
	stackpipe_info info = { sizeof(stackpipe_info) };
	int64_t epoch_offset_nanos = 0;
	bool writes_line_hits = false;

	/* Returns the argument for stackpipe_commit(). */
	stackpipe_info write(stackpipe_writer *writer) const;

	/* After a race between a sample and a code event, V8's thread processes no more samples. */
	bool has_stalled() const;
};
