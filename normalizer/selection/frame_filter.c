#include "normalizer/selection/frame_filter.h"

#include "profile/function_name.h"

static constexpr uint8_t FOCUSED = 1 << PATTERN_FOCUS;
static constexpr uint8_t IGNORED = 1 << PATTERN_IGNORE;
static constexpr uint8_t HIDDEN = 1 << PATTERN_HIDE;

/* Returns the bits of the patterns that match `subject`, or 0 after recording an error. */
static uint8_t run_patterns(const struct frame_filter *filter, text_t subject, struct error *error)
{
	unsigned matches = 0;
	for (int i = 0; i < PATTERN_COUNT && !error->code; i++) {
		if (filter->patterns[i].code &&
		    regex_match(&filter->patterns[i], subject, error) > 0)
			matches |= 1U << i;
	}
	return (uint8_t)matches;
}

int frame_filter_init(struct frame_filter *filter, const struct selection *selection,
		      struct error *error)
{
	const char *patterns[] = { selection->focus, selection->ignore, selection->hide };
	for (int i = 0; i < PATTERN_COUNT; i++) {
		if (!patterns[i])
			continue;
		if (regex_compile(&filter->patterns[i], text_from_string(patterns[i]), error))
			return error->code;
		filter->is_active = true;
	}
	if (filter->is_active &&
	    (!blob_set_reset(&filter->subjects) ||
	     !vector_push(&filter->subject_matches, run_patterns(filter, TEXT(""), error))))
		return error_set_no_memory(error);
	return error->code;
}

void frame_filter_free(struct frame_filter *filter)
{
	for (int i = 0; i < PATTERN_COUNT; i++)
		regex_free(&filter->patterns[i]);
	blob_set_free(&filter->subjects);
	vector_free(&filter->subject_matches);
	buffer_free(&filter->scratch);
	vector_free(&filter->functions);
	vector_free(&filter->mappings);
	vector_free(&filter->frames);
	vector_free(&filter->stacks);
}

/* A name is matched as reports show it. Paths have no generated parts, and stay as they are. */
static uint8_t match_subject(struct frame_filter *filter, text_t subject, struct error *error)
{
	uint32_t id = blob_intern(&filter->subjects, subject);
	if (id == vector_get_count(&filter->subject_matches)) {
		subject = function_name_canonicalize(subject, &filter->scratch);
		vector_push(&filter->subject_matches, run_patterns(filter, subject, error));
	}
	if (id < vector_get_count(&filter->subject_matches) && !filter->scratch.failed &&
	    !blob_set_has_failed(&filter->subjects))
		return filter->subject_matches.items[id];
	error_record(error, ENOMEM, "out of memory");
	return 0;
}

/* A frame is hidden if its binary is, or if all of its lines are. */
static uint8_t match_frame(const struct frame_filter *filter,
			   const struct stackpipe_profile *profile,
			   const struct stackpipe_frame *frame)
{
	uint8_t any = 0, all = frame->line ? HIDDEN : 0;
	for (uint32_t line = frame->line; line; line = profile->lines[line].caller) {
		any |= filter->functions.items[profile->lines[line].function];
		all &= filter->functions.items[profile->lines[line].function];
	}
	return filter->mappings.items[frame->mapping] | (any & (FOCUSED | IGNORED)) | all;
}

int frame_filter_match(struct frame_filter *filter, const struct stackpipe_profile *profile,
		       struct error *error)
{
	uint8_t *functions = vector_reset_zeroed(&filter->functions, profile->function_count);
	uint8_t *mappings = vector_reset_zeroed(&filter->mappings, profile->mapping_count);
	uint8_t *frames = vector_reset_zeroed(&filter->frames, profile->frame_count);
	uint8_t *stacks = vector_reset_zeroed(&filter->stacks, profile->stack_count);
	if (!functions || !mappings || !frames || !stacks)
		return error_set_no_memory(error);

	for (uint32_t id = 1; id < profile->function_count; id++) {
		const struct stackpipe_function *function = &profile->functions[id];
		uint32_t name = function->name ? function->name : function->system_name;
		functions[id] = match_subject(filter, profile_get_text(profile, name), error);
		functions[id] |=
			match_subject(filter, profile_get_text(profile, function->file), error);
	}
	for (uint32_t id = 1; id < profile->mapping_count; id++)
		mappings[id] = match_subject(
			filter, profile_get_text(profile, profile->mappings[id].file), error);
	for (uint32_t id = 1; id < profile->frame_count; id++)
		frames[id] = match_frame(filter, profile, &profile->frames[id]);

	/* A stack is hidden if all of its frames are. */
	stacks[0] = HIDDEN;
	for (uint32_t id = 1; id < profile->stack_count; id++) {
		uint8_t parent = stacks[profile->stacks[id].parent],
			frame = frames[profile->stacks[id].item];
		stacks[id] = ((parent | frame) & (FOCUSED | IGNORED)) | (parent & frame & HIDDEN);
	}
	return error->code;
}

bool frame_filter_keeps_stack(const struct frame_filter *filter, uint32_t stack)
{
	if (!filter->is_active)
		return true;
	return filter->stacks.items[stack] == (filter->patterns[PATTERN_FOCUS].code ? FOCUSED : 0);
}

bool frame_filter_hides_frame(const struct frame_filter *filter, uint32_t frame)
{
	return filter->is_active && filter->frames.items[frame] & HIDDEN;
}

bool frame_filter_hides_function(const struct frame_filter *filter, uint32_t function)
{
	return filter->is_active && filter->functions.items[function] & HIDDEN;
}
