#include "analysis/run.h"

#include "analysis/sampling.h"
#include "normalizer/merge/iterations.h"
#include "profile/temporality.h"

static int set_missing_type_error(const struct stackpipe_profile *profile, const char *type,
				  struct error *error)
{
	struct buffer names = {};
	profile_append_sample_types(&names, profile);
	error_record(
		error, ENODATA,
		"there is no sample type %s, only %.*s; choose one that every run has with --sample-type",
		type, (int)names.size, buffer_get_text(&names).data);
	buffer_free(&names);
	return error_get_code(error);
}

static struct conversion_factor get_conversion(struct run *run, text_t unit, double multiple)
{
	static const char *const base_units[] = { [TIME_DIMENSION] = "nanoseconds",
						  [SIZE_DIMENSION] = "bytes",
						  [COUNT_DIMENSION] = "count" };
	struct unit_size size = unit_get_size(unit);
	return (struct conversion_factor){ multiple * unit_get_scale(size),
					   size.dimension
						   ? base_units[size.dimension]
						   : arena_copy_string(&run->tree.arena, unit) };
}

void run_describe_type(struct run *run, const struct stackpipe_profile *profile, uint32_t column)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	text_t type = profile_get_text(profile, metadata->sample_types[column].type);
	text_t unit = profile_get_text(profile, metadata->sample_types[column].unit);
	run->type = arena_copy_string(&run->tree.arena, type);
	run->unit = arena_copy_string(&run->tree.arena, unit);
	run->magnitude = metadata->totals[column];
	for (uint32_t i = 0; i < profile->sample_count; i++)
		run->total += stackpipe_values(profile, i)[column];
	run->is_snapshot = sample_type_is_snapshot(type, profile_get_temporality(profile));
	run->plain = get_conversion(run, unit, 1);
	run->sample_value = sampling_estimate_sample_value(profile, column);
	if (sample_type_is_sample_count(type, unit)) {
		struct sampling_period period = sampling_get_mean_period(profile, column);
		run->weighted = get_conversion(run, period.unit, period.value * run->plain.factor);
	}
}

static void copy_mapped_scripts(struct run *run, const struct stackpipe_profile *profile)
{
	for (uint32_t i = 0; i < profile->script_count; i++) {
		text_t name = profile_get_text(profile, profile->scripts[i].name);
		if (profile->scripts[i].verdict == STACKPIPE_MAPPED)
			vector_push(&run->mapped_scripts,
				    arena_copy_string(&run->tree.arena, name));
	}
}

int run_initialize(struct run *run, const struct stackpipe_profile *profile, const char *type,
		   enum granularity granularity, struct error *error)
{
	static const enum function_identity identities[] = { [BY_FUNCTION] = IDENTITY_CANONICAL,
							     [BY_LINE] = IDENTITY_LINE,
							     [BY_FILE] = IDENTITY_FILE };
	const struct stackpipe_metadata *metadata = profile->metadata;
	uint32_t column =
		type ? profile_find_sample_type(profile, type) : metadata->default_sample_type;
	if (column == metadata->sample_type_count)
		return set_missing_type_error(profile, type, error);
	int err = call_tree_build(&run->tree, profile, identities[granularity]);
	if (err == -ENOMEM)
		return error_set_no_memory(error);
	if (err)
		return error_set(
			error, -err,
			"matching the profile's drop_frames \"%.*s\" exceeds the limits of PCRE2",
			TEXT_ARGS(profile_get_text(profile, metadata->drop_frames)));

	run->duration_nanos = metadata->duration_nanos;
	run->iterations = profile_get_iterations(profile, 0);
	run_describe_type(run, profile, column);
	run->values = call_tree_sum_values(&run->tree, profile, column);
	copy_mapped_scripts(run, profile);
	bool has_failed = run->tree.arena.failed || vector_has_failed(&run->mapped_scripts);
	return has_failed ? error_set_no_memory(error) : 0;
}

void run_free(struct run *run)
{
	call_tree_free(&run->tree);
	vector_free(&run->mapped_scripts);
}

struct subtree {
	uint32_t first_child, next_sibling;
	int64_t total;
};

/* A null `key_of_node` stands for each node's function. */
ALWAYS_INLINE uint32_t get_key(const struct call_tree *tree, const uint32_t *key_of_node,
			       uint32_t node)
{
	return key_of_node ? key_of_node[node] : call_tree_get_node(tree, node).item;
}

/* Walks depth first, with the number of times that each key is on the current path. */
static void add_outermost_calls(const struct call_tree *tree, const uint32_t *key_of_node,
				const struct subtree *subtrees, uint32_t *path_counts,
				struct function_totals *totals)
{
	for (uint32_t node = subtrees[0].first_child; node;) {
		uint32_t key = get_key(tree, key_of_node, node);
		uint32_t next = subtrees[node].first_child;
		if (!path_counts[key]++)
			totals[key].total += subtrees[node].total;
		for (; !next && node; node = call_tree_get_node(tree, node).parent) {
			path_counts[get_key(tree, key_of_node, node)]--;
			next = subtrees[node].next_sibling;
		}
		node = next;
	}
}

struct function_totals *run_sum_by_key(struct run *run, const uint32_t *key_of_node,
				       uint32_t key_count)
{
	struct call_tree *tree = &run->tree;
	struct function_totals *totals = ARENA_NEW(&tree->arena, struct function_totals, key_count);
	uint32_t *path_counts = ARENA_NEW(&tree->arena, uint32_t, key_count);
	struct subtree *subtrees =
		ARENA_NEW(&tree->arena, struct subtree, call_tree_get_node_count(tree));
	if (!totals || !path_counts || !subtrees)
		return nullptr;

	for (uint32_t node = call_tree_get_node_count(tree); --node;) {
		uint32_t parent = call_tree_get_node(tree, node).parent;
		totals[get_key(tree, key_of_node, node)].self += run->values[node];
		subtrees[node].total += run->values[node];
		subtrees[node].next_sibling = subtrees[parent].first_child;
		subtrees[parent].first_child = node;
		subtrees[parent].total += subtrees[node].total;
	}
	add_outermost_calls(tree, key_of_node, subtrees, path_counts, totals);
	totals[0] = (struct function_totals){ .total = subtrees[0].total + run->values[0] };
	return totals;
}

struct function_totals *run_sum_by_function(struct run *run)
{
	return run_sum_by_key(run, nullptr, call_tree_get_function_count(&run->tree));
}
