#include "supervisor/options.h"

#include "normalizer/selection/selector.h"
#include "normalizer/sourcemap/roots.h"

bool is_valid_source_map_root(const char *spec)
{
	struct stat status;
	text_t from, directory = root_split(spec, &from);
	return strchr(directory.data, '{') ||
	       (!stat(directory.data, &status) && S_ISDIR(status.st_mode));
}

struct selection options_get_selection(const struct options *options, bool is_new_side)
{
	struct selection selection = options->selection;
	if (is_new_side && time_interval_is_bounded(options->against.interval))
		selection.interval = options->against.interval;
	if (is_new_side && !vector_is_empty(&options->against.filters))
		selection.filters = options->against.filters;
	return selection;
}

[[nodiscard]] static int check_selection(const struct selection *selection, struct error *error)
{
	struct time_interval interval = selection->interval;
	if (interval.until && interval.since >= interval.until)
		return error_set(error, EINVAL, "--since must be earlier than --until");
	struct selector selector;
	int err = selector_init(&selector, selection, error);
	selector_free(&selector);
	return err;
}

int options_check_selection(const struct options *options, struct error *error)
{
	struct regex regex = {};
	int err = options->pattern
			  ? regex_compile(&regex, text_from_string(options->pattern), error)
			  : 0;
	regex_free(&regex);
	if (!err)
		err = check_selection(&options->selection, error);
	return err ? err : check_selection(&options->against, error);
}

struct stackpipe_options options_to_normalizer_options(const struct options *options)
{
	static struct stackpipe_text_label service;
	if (options->service)
		service =
			(struct stackpipe_text_label){ .key = TEXT("service.name"),
						       .text = text_from_string(options->service) };
	uint32_t resource_count = vector_get_count(&options->resource);
	return (struct stackpipe_options){
		.size = sizeof(struct stackpipe_options),
		.flags = (options->sample_per_context ? STACKPIPE_SAMPLE_PER_CONTEXT : 0) |
			 (options->keep_idle ? STACKPIPE_KEEP_IDLE : 0),
		.interval_nanos = options->interval_nanos,
		.ignore_paths = options->ignore_paths.items,
		.ignore_path_count = vector_get_count(&options->ignore_paths),
		.trim_paths = options->trim_paths.items,
		.trim_path_count = vector_get_count(&options->trim_paths),
		.labels = options->labels.items,
		.label_count = vector_get_count(&options->labels),
		.source_maps = options->source_maps.items,
		.source_map_count = vector_get_count(&options->source_maps),
		.resource = resource_count ? options->resource.items : &service,
		.resource_count = resource_count ? resource_count : options->service != nullptr,
	};
}
