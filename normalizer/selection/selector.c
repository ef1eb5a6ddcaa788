#include "normalizer/selection/selector.h"

#include "normalizer/merge/members.h"

/* The result of all filters for one label list. */
enum list_result : uint8_t {
	LIST_NOT_EVALUATED,
	LIST_FAILS_ORIGIN_FILTER,
	LIST_FAILS_SAMPLE_FILTER,
	LIST_PASSES,
};

int selector_init(struct selector *selector, const struct selection *selection, struct error *error)
{
	*selector = (struct selector){ .selection = *selection };
	VECTOR_FOR_EACH(expression, &selection->filters) {
		if (!vector_push(&selector->filters, {}))
			return error_set_no_memory(error);
		if (filter_parse(vector_get_end(&selector->filters) - 1, *expression, error))
			return error->code;
	}
	return frame_filter_init(&selector->frame_filter, selection, error);
}

void selector_free(struct selector *selector)
{
	VECTOR_FOR_EACH(filter, &selector->filters)
		filter_free(filter);
	vector_free(&selector->filters);
	frame_filter_free(&selector->frame_filter);
	view_free(&selector->view);
	vector_free(&selector->list_results);
	label_inventory_free(&selector->inventory);
}

static void record_progress(struct selector *selector, enum selection_progress progress)
{
	if (progress > selector->progress)
		selector->progress = progress;
}

static bool selects_samples(const struct selector *selector)
{
	return !vector_is_empty(&selector->filters) || selector->frame_filter.is_active;
}

/* Records an error of a regular expression in `error`. */
static enum list_result evaluate_list(struct selector *selector, uint32_t list, struct error *error)
{
	uint8_t *cached = &selector->list_results.items[list];
	if (*cached)
		return *cached;
	const struct stackpipe_profile *profile = selector->view.source;
	*cached = LIST_PASSES;
	VECTOR_FOR_EACH(filter, &selector->filters) {
		if (!error->code && filter_match(filter, profile, list, error) <= 0)
			*cached = MIN(*cached, filter_is_on_origin(filter, profile)
						       ? LIST_FAILS_ORIGIN_FILTER
						       : LIST_FAILS_SAMPLE_FILTER);
	}
	return *cached;
}

static bool has_selected_origin(struct selector *selector, const struct member *member,
				struct error *error)
{
	const struct stackpipe_sample *samples = selector->view.source->samples;
	for (uint32_t i = member->start; i < member->end; i++) {
		if (evaluate_list(selector, samples[i].labels, error) != LIST_FAILS_ORIGIN_FILTER)
			return true;
	}
	return member->start == member->end &&
	       evaluate_list(selector, 0, error) != LIST_FAILS_ORIGIN_FILTER;
}

static void add_selected_samples(struct selector *selector, const struct member *member,
				 struct error *error)
{
	struct profile_view *view = &selector->view;
	uint32_t previous_count = vector_get_count(&view->samples);
	for (uint32_t i = member->start; i < member->end; i++) {
		struct stackpipe_sample sample = view->source->samples[i];
		if (evaluate_list(selector, sample.labels, error) != LIST_PASSES)
			continue;
		record_progress(selector, SELECTION_FAILED_PATTERNS);
		if (!frame_filter_keeps_stack(&selector->frame_filter, sample.stack))
			continue;
		record_progress(selector, SELECTION_MATCHED);
		if (selector->selection.drops_stacks)
			sample = (struct stackpipe_sample){ .labels = sample.labels };
		view_add_sample(view, sample, stackpipe_values(view->source, i));
	}
	/* A bundle's member exists only through its samples, and its duration must still count. */
	if (member->labels && vector_get_count(&view->samples) == previous_count)
		view_add_sample(view, (struct stackpipe_sample){ .labels = member->labels },
				nullptr);
}

/* Returns whether `member` counts, even if none of its samples does. */
static bool select_member(struct selector *selector, const struct member *member,
			  struct time_interval interval, struct error *error)
{
	if (!time_interval_overlaps(interval, member->time_nanos, member->time_nanos)) {
		record_progress(selector, SELECTION_OUTSIDE_INTERVAL);
		excluded_times_add(&selector->excluded_times, member->time_nanos,
				   member->time_nanos);
		return false;
	}
	record_progress(selector,
			selects_samples(selector) ? SELECTION_FAILED_FILTERS : SELECTION_MATCHED);
	if (!has_selected_origin(selector, member, error))
		return false;
	add_selected_samples(selector, member, error);
	return true;
}

static bool select_members(struct selector *selector, struct time_interval interval,
			   struct error *error)
{
	const struct stackpipe_profile *profile = selector->view.source;
	struct member member = member_from_profile(profile);
	if (!profile_is_bundle(profile))
		return select_member(selector, &member, interval, error);
	bool has_member = false;
	for (member.end = 0; member.end < profile->sample_count;) {
		member = member_from_bundle(profile, member.end);
		has_member |= select_member(selector, &member, interval, error);
	}
	return has_member;
}

/* Sets `*result` to the source if the view would equal it. */
static int finish_view(struct selector *selector, const struct stackpipe_profile **result)
{
	const struct selection *selection = &selector->selection;
	struct profile_view *view = &selector->view;
	int err = view_end_samples(view);
	bool has_unused_frames = view->profile.sample_count < view->source->sample_count ||
				 selection->hide || selection->drops_stacks ||
				 (view->profile.sample_count && profile_is_bundle(view->source));
	if (!err && has_unused_frames)
		err = view_prune_frames(view, &selector->frame_filter);
	if (!err && selection->copied_attributes)
		err = view_copy_attributes(view, selection->copied_attributes);
	*result = has_unused_frames || selection->copied_attributes ? &view->profile : view->source;
	return err;
}

int selector_apply(struct selector *selector, const struct stackpipe_profile *profile,
		   bool is_time_selected, const struct stackpipe_profile **result,
		   struct error *error)
{
	const struct selection *selection = &selector->selection;
	struct time_interval interval =
		is_time_selected ? (struct time_interval){} : selection->interval;
	*result = profile;
	if (!selects_samples(selector) && !time_interval_is_bounded(interval) &&
	    !selection->copied_attributes && !selection->drops_stacks) {
		record_progress(selector, SELECTION_MATCHED);
		return 0;
	}

	view_begin(&selector->view, profile);
	if (!vector_reset_zeroed(&selector->list_results, profile->label_list_count))
		return error_set_no_memory(error);
	if (selector->frame_filter.is_active &&
	    frame_filter_match(&selector->frame_filter, profile, error))
		return error->code;
	bool has_member = select_members(selector, interval, error);
	if (selector->progress == SELECTION_FAILED_FILTERS) {
		VECTOR_FOR_EACH(filter, &selector->filters)
			label_inventory_reserve_key(&selector->inventory, filter->key);
		label_inventory_add(&selector->inventory, profile);
	}
	*result = nullptr;
	if (error->code || !has_member)
		return error->code;
	return finish_view(selector, result) ? error_set_no_memory(error) : 0;
}

static void describe_conditions(struct buffer *out, const struct selection *selection)
{
	buffer_puts(out, "no sample matches");
	VECTOR_FOR_EACH(expression, &selection->filters)
		buffer_printf(out, " --filter %s", *expression);
	if (selection->focus)
		buffer_printf(out, " --focus %s", selection->focus);
	if (selection->ignore)
		buffer_printf(out, " --ignore %s", selection->ignore);
	if (selection->hide)
		buffer_printf(out, " --hide %s", selection->hide);
}

int selector_finish(struct selector *selector, struct error *error)
{
	if (selector->progress == SELECTION_MATCHED || selector->progress == SELECTION_NO_INPUT) {
		selector->progress = SELECTION_NO_INPUT;
		selector->excluded_times = (struct excluded_times){};
		label_inventory_free(&selector->inventory);
		return 0;
	}
	struct buffer message = {};
	if (selector->progress == SELECTION_OUTSIDE_INTERVAL) {
		excluded_times_describe(&message, &selector->excluded_times,
					selector->selection.interval);
	} else {
		describe_conditions(&message, &selector->selection);
		buffer_puts(&message, "; ");
		if (selector->progress == SELECTION_FAILED_FILTERS &&
		    !vector_is_empty(&selector->filters))
			label_inventory_describe(&message, &selector->inventory);
		else
			buffer_puts(&message,
				    "'stackpipe top' lists the functions and their files");
	}
	error_record(error, ENODATA, "%.*s", (int)message.size, buffer_get_text(&message).data);
	buffer_free(&message);
	return error_get_code(error);
}
