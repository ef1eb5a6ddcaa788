/* V8's sampling heap profiler. An isolate has only one. */
#pragma once

#include "inline_maps.h"
#include "raw_profile.h"

enum class HeapMode {
	IN_USE,	   /* each profile has the objects that are alive */
	ALLOCATED, /* each has all objects allocated since the previous profile */
};

class HeapSampler
{
public:
	HeapSampler(InlineMaps &maps, HeapMode mode, int64_t interval_bytes);
	~HeapSampler();

	/* False if another profiler, such as --heap-prof, was using V8's sampler. */
	bool is_running() const;

	/* The result has no nodes if V8's sampler is not running. */
	RawProfile take_profile();

	const HeapMode mode;

private:
	void start();

	InlineMaps &maps;
	const int64_t interval_bytes;
	bool owns_v8_sampler = false;
	int64_t start_nanos = 0;
};
