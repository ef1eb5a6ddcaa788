/* The graph is a profile whose two sample types are the means of the two sides. */
#include "analysis/diff_graph.h"

#include <math.h>

#include "analysis/diff_report.h"
#include "encoders/html/html.h"
#include "normalizer/builder.h"

/* The means are stored as integers, scaled so that those of both sides add up to this. */
static constexpr double SCALED_MAGNITUDE = 0x1p52;

static uint32_t intern_frame(struct builder *builder, struct function_location location)
{
	struct stackpipe_function function = { .name = builder_intern_string(builder,
									     location.name) };
	function.file = builder_intern_string(builder, location.file);
	struct stackpipe_line line = { builder_intern_function(builder, function), location.line };
	return builder_intern_frame(
		builder, (struct stackpipe_frame){ .line = builder_intern_line(builder, line) });
}

static int add_run(struct builder *builder, const struct comparison *comparison, uint32_t index,
		   double scale)
{
	const struct run *run = &comparison->runs[index];
	const struct call_tree *tree = &run->tree;
	enum side side = comparison_get_side(comparison, index);
	struct arena arena = {};
	uint32_t *frames = ARENA_NEW(&arena, uint32_t, call_tree_get_function_count(tree));
	uint32_t *stacks = ARENA_NEW(&arena, uint32_t, call_tree_get_node_count(tree));
	bool is_ready = frames && stacks;
	for (uint32_t id = 1; is_ready && id < call_tree_get_function_count(tree); id++)
		frames[id] = intern_frame(
			builder,
			comparison->matching.functions.items[comparison->matching.ids[index][id]]);

	for (uint32_t node = 0; is_ready && node < call_tree_get_node_count(tree); node++) {
		struct stackpipe_link link = call_tree_get_node(tree, node);
		if (node)
			stacks[node] = chain_intern(&builder->stacks, stacks[link.parent],
						    frames[link.item]);
		int64_t values[SIDE_COUNT] = {};
		values[side] = llround((double)run->values[node] * scale);
		if (values[side])
			builder_add_sample(builder, (struct stackpipe_sample){ stacks[node] },
					   values);
	}
	arena_free(&arena);
	return is_ready ? 0 : -ENOMEM;
}

/* Returns what a run's values are multiplied by to give its part of its side's mean. */
static double get_run_scale(const struct comparison *comparison, uint32_t run)
{
	return comparison->scales[run].factor / comparison->scales[run].divisor /
	       comparison->run_counts[comparison_get_side(comparison, run)];
}

static double get_integer_scale(const struct comparison *comparison)
{
	double magnitude = 0;
	for (uint32_t run = 0; run < comparison_get_run_count(comparison); run++)
		magnitude +=
			(double)comparison->runs[run].magnitude * get_run_scale(comparison, run);
	/* A power of two, so that scaling a mean that is an integer is exact. */
	return magnitude > 0 ? exp2(floor(log2(SCALED_MAGNITUDE / magnitude))) : 1;
}

static void describe_graph(struct builder *builder, text_t unit)
{
	struct stackpipe_metadata *metadata = &builder->metadata;
	metadata->kind = STACKPIPE_STACKS;
	metadata->sample_type_count = SIDE_COUNT;
	metadata->sample_types[SIDE_BASE] = builder_intern_value_type(builder, TEXT("base"), unit);
	metadata->sample_types[SIDE_NEW] = builder_intern_value_type(builder, TEXT("new"), unit);
	metadata->period_type = metadata->sample_types[SIDE_NEW];
	metadata->default_sample_type = SIDE_NEW;
}

static int build_profile(struct builder *builder, const struct comparison *comparison,
			 double integer_scale, struct error *error)
{
	if (builder_reset(builder, error))
		return error->code;
	describe_graph(builder, text_from_string(diff_get_unit(comparison)));
	for (uint32_t run = 0; run < comparison_get_run_count(comparison); run++) {
		if (add_run(builder, comparison, run,
			    get_run_scale(comparison, run) * integer_scale))
			return error_set_no_memory(error);
	}
	builder_end_core(builder);
	return builder_finish(builder, error);
}

int diff_encode_graph(const struct comparison *comparison, struct buffer *page, struct error *error)
{
	struct builder builder = {};
	struct buffer summary = {};
	diff_append_verdict(&summary, comparison);
	buffer_puts(&summary, "\n");
	diff_append_basis(&summary, comparison);
	struct html_difference difference = { buffer_get_text(&summary),
					      get_integer_scale(comparison) };
	int err = build_profile(&builder, comparison, difference.divisor, error);
	if (!err && (summary.failed || html_append_page(page, &builder.profile, &difference)))
		err = error_set_no_memory(error);
	buffer_free(&summary);
	builder_free(&builder);
	return err;
}
