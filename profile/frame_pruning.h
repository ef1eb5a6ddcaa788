/* pprof's drop_frames and keep_frames, which hide frames such as an allocator's from reports. */
#pragma once

#include "base/regex.h"
#include "profile/tables.h"

/* A zeroed pruner can be freed. */
struct frame_pruner {
	struct regex drop, keep;
};

/* `keep_frames` may be empty. Returns what regex_compile_anchored() does. */
[[nodiscard]] int frame_pruner_init(struct frame_pruner *pruner, text_t drop_frames,
				    text_t keep_frames, struct error *error);
void frame_pruner_free(struct frame_pruner *pruner);

/* Returns 1 if the function `name` and its callees are hidden, 0 if not, or a negative errno. */
[[nodiscard]] int frame_pruner_match(const struct frame_pruner *pruner, text_t name,
				     struct error *error);
