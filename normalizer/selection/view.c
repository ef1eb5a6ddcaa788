#include "normalizer/selection/view.h"

#include "profile/attributes.h"

void view_begin(struct profile_view *view, const struct stackpipe_profile *source)
{
	view->source = source;
	view->profile = *source;
	vector_clear(&view->samples);
	vector_clear(&view->values);
}

void view_free(struct profile_view *view)
{
	vector_free(&view->samples);
	vector_free(&view->values);
	vector_free(&view->stacks);
	vector_free(&view->label_lists);
	vector_free(&view->frames);
	vector_free(&view->lines);
	vector_free(&view->functions);
	for (int table = 0; table < TABLE_COUNT; table++)
		vector_free(&view->id_maps[table]);
}

void view_add_sample(struct profile_view *view, struct stackpipe_sample sample,
		     const int64_t *values)
{
	static constexpr int64_t ZEROS[STACKPIPE_MAX_SAMPLE_TYPES] = {};
	vector_push(&view->samples, sample);
	buffer_append(&view->values.bytes, values ? values : ZEROS,
		      view->source->metadata->sample_type_count * sizeof(*values));
}

int view_end_samples(struct profile_view *view)
{
	view->profile.samples = view->samples.items;
	view->profile.sample_count = vector_get_count(&view->samples);
	view->profile.values = view->values.items;
	return vector_has_failed(&view->samples) || vector_has_failed(&view->values) ? -ENOMEM : 0;
}

/* For each id of the source, first whether it is used, and then its id in the view. */
struct id_maps {
	uint32_t *stacks, *frames, *lines, *functions;
};

static void mark_used_rows(const struct profile_view *view, const struct frame_filter *filter,
			   struct id_maps ids)
{
	const struct stackpipe_profile *source = view->source;
	VECTOR_FOR_EACH(sample, &view->samples)
		ids.stacks[sample->stack] = true;
	for (uint32_t id = source->stack_count; --id;) {
		ids.stacks[source->stacks[id].parent] |= ids.stacks[id];
		ids.frames[source->stacks[id].item] |= ids.stacks[id];
	}
	for (uint32_t id = source->frame_count; --id;) {
		ids.frames[id] &= !frame_filter_hides_frame(filter, id);
		ids.lines[source->frames[id].line] |= ids.frames[id];
	}
	for (uint32_t id = source->line_count; --id;) {
		uint32_t function = source->lines[id].function;
		ids.lines[source->lines[id].caller] |= ids.lines[id];
		ids.functions[function] |=
			ids.lines[id] && !frame_filter_hides_function(filter, function);
	}
	ids.stacks[0] = ids.frames[0] = ids.lines[0] = ids.functions[0] = 0;
}

/* Appends a row to a vector, and returns its index. A failure is recorded in the vector. */
#define APPEND_ROW(vector, ...) (vector_push(vector, __VA_ARGS__), vector_get_count(vector) - 1)

static void copy_lines(struct profile_view *view, struct id_maps ids)
{
	const struct stackpipe_profile *source = view->source;
	for (uint32_t id = 1; id < source->function_count; id++) {
		if (ids.functions[id])
			ids.functions[id] = APPEND_ROW(&view->functions, source->functions[id]);
	}
	for (uint32_t id = 1; id < source->line_count; id++) {
		struct stackpipe_line line = source->lines[id];
		bool is_hidden = line.function && !ids.functions[line.function];
		line.function = ids.functions[line.function];
		line.caller = ids.lines[line.caller];
		if (ids.lines[id])
			ids.lines[id] = is_hidden ? line.caller : APPEND_ROW(&view->lines, line);
	}
}

static void copy_stacks(struct profile_view *view, struct id_maps ids)
{
	const struct stackpipe_profile *source = view->source;
	for (uint32_t id = 1; id < source->frame_count; id++) {
		struct stackpipe_frame frame = source->frames[id];
		frame.line = ids.lines[frame.line];
		if (ids.frames[id])
			ids.frames[id] = APPEND_ROW(&view->frames, frame);
	}
	for (uint32_t id = 1; id < source->stack_count; id++) {
		if (!ids.stacks[id])
			continue;
		struct stackpipe_link link = { ids.stacks[source->stacks[id].parent],
					       ids.frames[source->stacks[id].item] };
		ids.stacks[id] = link.item ? APPEND_ROW(&view->stacks, link) : link.parent;
	}
	VECTOR_FOR_EACH(sample, &view->samples)
		sample->stack = ids.stacks[sample->stack];
}

int view_prune_frames(struct profile_view *view, const struct frame_filter *filter)
{
	const struct stackpipe_profile *source = view->source;
	struct id_maps ids = {
		vector_reset_zeroed(&view->id_maps[TABLE_STACKS], source->stack_count),
		vector_reset_zeroed(&view->id_maps[TABLE_FRAMES], source->frame_count),
		vector_reset_zeroed(&view->id_maps[TABLE_LINES], source->line_count),
		vector_reset_zeroed(&view->id_maps[TABLE_FUNCTIONS], source->function_count),
	};
	if (!ids.stacks || !ids.frames || !ids.lines || !ids.functions ||
	    !vector_reset_zeroed(&view->stacks, 1) || !vector_reset_zeroed(&view->frames, 1) ||
	    !vector_reset_zeroed(&view->lines, 1) || !vector_reset_zeroed(&view->functions, 1))
		return -ENOMEM;
	mark_used_rows(view, filter, ids);
	copy_lines(view, ids);
	copy_stacks(view, ids);

	struct stackpipe_profile *profile = &view->profile;
	profile->stacks = view->stacks.items;
	profile->stack_count = vector_get_count(&view->stacks);
	profile->frames = view->frames.items;
	profile->frame_count = vector_get_count(&view->frames);
	profile->lines = view->lines.items;
	profile->line_count = vector_get_count(&view->lines);
	profile->functions = view->functions.items;
	profile->function_count = vector_get_count(&view->functions);
	bool has_failed = vector_has_failed(&view->stacks) || vector_has_failed(&view->frames) ||
			  vector_has_failed(&view->lines) || vector_has_failed(&view->functions);
	return has_failed ? -ENOMEM : 0;
}

static uint32_t extend_label_list(struct profile_view *view, uint32_t list,
				  enum copied_attributes attributes)
{
	const struct stackpipe_profile *source = view->source;
	uint32_t extended = list;
	FOR_EACH_LABEL(attribute, source, source->metadata->resource) {
		text_t key = profile_get_text(source, attribute->key);
		if ((attributes == COPY_ALL_ATTRIBUTES || TEXT_IS(key, ATTRIBUTE_PID)) &&
		    !find_label(source, list, key))
			extended = APPEND_ROW(&view->label_lists,
					      { extended, (uint32_t)(attribute - source->labels) });
	}
	return extended;
}

int view_copy_attributes(struct profile_view *view, enum copied_attributes attributes)
{
	const struct stackpipe_profile *source = view->source;
	uint32_t *lists =
		vector_reset_zeroed(&view->id_maps[TABLE_LABEL_LISTS], source->label_list_count);
	vector_clear(&view->label_lists);
	if (!lists || !buffer_append(&view->label_lists.bytes, source->label_lists,
				     source->label_list_count * sizeof(*source->label_lists)))
		return -ENOMEM;
	VECTOR_FOR_EACH(sample, &view->samples) {
		if (!lists[sample->labels])
			lists[sample->labels] = extend_label_list(view, sample->labels, attributes);
		sample->labels = lists[sample->labels];
	}
	view->profile.label_lists = view->label_lists.items;
	view->profile.label_list_count = vector_get_count(&view->label_lists);
	return vector_has_failed(&view->label_lists) ? -ENOMEM : 0;
}
