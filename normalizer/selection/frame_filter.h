/* --focus, --ignore and --hide, which match a frame's function name, source file or binary. */
#pragma once

#include "base/intern.h"
#include "base/regex.h"
#include "normalizer/selection/selection.h"
#include "profile/tables.h"

enum frame_pattern {
	PATTERN_FOCUS,
	PATTERN_IGNORE,
	PATTERN_HIDE,
	PATTERN_COUNT,
};

typedef VECTOR(uint8_t) match_vector; /* each has a bit for each enum frame_pattern */

/* A zeroed filter can be freed. */
struct frame_filter {
	struct regex patterns[PATTERN_COUNT]; /* zeroed if not given */
	bool is_active;

	/* A cache, since the profiles of a merge have mostly the same strings. */
	struct blob_set subjects;
	match_vector subject_matches;
	struct buffer scratch;

	/* The results for the last profile, by id. */
	match_vector functions, mappings, frames, stacks;
};

[[nodiscard]] int frame_filter_init(struct frame_filter *filter, const struct selection *selection,
				    struct error *error);
void frame_filter_free(struct frame_filter *filter);

/* Matches every stack of `profile`. The queries below refer to the last such profile. */
[[nodiscard]] int frame_filter_match(struct frame_filter *filter,
				     const struct stackpipe_profile *profile, struct error *error);

bool frame_filter_keeps_stack(const struct frame_filter *filter, uint32_t stack);
bool frame_filter_hides_frame(const struct frame_filter *filter, uint32_t frame);
bool frame_filter_hides_function(const struct frame_filter *filter, uint32_t function);
