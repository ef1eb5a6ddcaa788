/* Messages to the profiled program's stderr. Each kind is printed at most once in a process. */
#pragma once

#include "base.h"

enum class Warning {
	NOT_DELIVERED,
	NO_THREAD,
	SAMPLER_STALLED,
	LABELS_TRUNCATED,
	LABELS_UNAVAILABLE,
	MAP_NOT_STORED,
};

PRINTF(2) void warn_once(Warning kind, const char *format, ...);
