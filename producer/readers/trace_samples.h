/* The "stackFrames" and "samples" members of a trace, in which Hermes stores its profiles. */
#pragma once

#include "producer/readers/reader_state.h"

/* Reads the two members at these marks of the reader's JSON, and writes the profile. */
[[nodiscard]] int read_trace_samples(struct reader *reader, json_mark_t stack_frames,
				     json_mark_t samples);
