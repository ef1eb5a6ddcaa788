#include "profile/call_tree.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "profile/frame_pruning.h"
#include "profile/function_name.h"

struct go_function {
	uint32_t id, start_line;
};

struct tree_builder {
	struct call_tree *tree;
	const struct stackpipe_profile *profile;
	enum function_identity identity;
	uint32_t *function_ids;	    /* for each of the profile's functions that has a file */
	uint32_t *frame_offsets;    /* in `frame_functions`, with one more for the end */
	u32_vector frame_functions; /* of each frame in turn, innermost first */
	VECTOR(struct go_function) go_functions; /* by name */
	struct buffer scratch;
};

static uint32_t intern_name(struct tree_builder *builder, text_t name)
{
	if (builder->identity != IDENTITY_RAW_NAME)
		name = function_name_canonicalize(name, &builder->scratch);
	return blob_intern(&builder->tree->strings, name.size ? name : TEXT("(unknown)"));
}

static uint32_t intern_item(struct call_tree *tree, struct call_tree_function function,
			    uint32_t first_line)
{
	uint32_t id = ROW_INTERN_AT(&tree->functions, name, &function);
	if (id == vector_get_count(&tree->lines))
		vector_push(&tree->lines, first_line);
	return id;
}

static uint32_t intern_function(struct tree_builder *builder, uint32_t name, text_t file,
				uint32_t line)
{
	struct call_tree *tree = builder->tree;
	struct call_tree_function function = { .name = name };
	if (builder->identity != IDENTITY_RAW_NAME)
		function.file = blob_intern(&tree->strings, file);
	if (builder->identity == IDENTITY_FILE)
		function.name = function.file ? function.file : intern_name(builder, TEXT(""));
	return intern_item(tree, function, line);
}

/*
 * Go's runtime can give an inlined copy of a function the file of other code at that address. The
 * name includes the package, so it identifies the function. Only `main` differs between programs.
 */
static uint32_t intern_go_function(struct tree_builder *builder, uint32_t name, text_t file,
				   uint32_t start_line, uint32_t line)
{
	while (vector_get_count(&builder->go_functions) <= name) {
		if (!vector_push(&builder->go_functions, {}))
			return 0;
	}
	struct go_function *known = &builder->go_functions.items[name];
	bool is_in_main =
		text_starts_with(blob_set_get(&builder->tree->strings, name), TEXT("main."));
	if (!known->id || (is_in_main && known->start_line != start_line))
		*known = (struct go_function){ intern_function(builder, name, file, line),
					       start_line };
	return known->id;
}

static uint32_t add_line(struct tree_builder *builder, const struct stackpipe_line *line,
			 text_t binary)
{
	if (builder->function_ids[line->function])
		return builder->function_ids[line->function];

	const struct stackpipe_profile *profile = builder->profile;
	const struct stackpipe_function *function = &profile->functions[line->function];
	uint32_t name = intern_name(
		builder,
		profile_get_text(profile, function->name ? function->name : function->system_name));
	uint32_t first_line = function->start_line ? function->start_line : line->line;
	if (!function->file)
		return intern_function(builder, name, binary, first_line);

	text_t file = profile_get_text(profile, function->file);
	bool keeps_file = builder->identity == IDENTITY_LINE || builder->identity == IDENTITY_FILE;
	bool is_go = !keeps_file && text_ends_with(file, TEXT(".go")) &&
		     text_contains(blob_set_get(&builder->tree->strings, name), TEXT("."));
	return builder->function_ids[line->function] =
		       is_go ? intern_go_function(builder, name, file, function->start_line,
						  first_line)
			     : intern_function(builder, name, file, first_line);
}

static uint32_t add_inlined_call(struct tree_builder *builder, const struct stackpipe_line *line,
				 text_t binary)
{
	uint32_t id = add_line(builder, line, binary);
	if (builder->identity != IDENTITY_LINE || id >= vector_get_count(&builder->tree->lines))
		return id;
	struct call_tree_function function =
		ROW_SET_ROWS(&builder->tree->functions, struct call_tree_function)[id];
	uint32_t start_line = builder->profile->functions[line->function].start_line;
	function.line = line->line;
	return intern_item(builder->tree, function, start_line ? start_line : line->line);
}

/* A frame without a symbol is named by its file offset, which does not depend on ASLR. */
static uint32_t add_address(struct tree_builder *builder, uint64_t address,
			    const struct stackpipe_mapping *mapping)
{
	if (mapping->file && address >= mapping->start && address < mapping->limit)
		address = address - mapping->start + mapping->offset;
	char name[24];
	snprintf(name, sizeof(name), "0x%" PRIx64, address);
	return intern_function(builder, intern_name(builder, text_from_string(name)),
			       profile_get_text(builder->profile, mapping->file), 0);
}

static void add_frames(struct tree_builder *builder)
{
	const struct stackpipe_profile *profile = builder->profile;
	for (uint32_t id = 1; id < profile->frame_count; id++) {
		const struct stackpipe_frame *frame = &profile->frames[id];
		const struct stackpipe_mapping *mapping = &profile->mappings[frame->mapping];
		if (!frame->line)
			vector_push(&builder->frame_functions,
				    add_address(builder, frame->address, mapping));
		for (uint32_t line = frame->line; line; line = profile->lines[line].caller)
			vector_push(&builder->frame_functions,
				    add_inlined_call(builder, &profile->lines[line],
						     profile_get_text(profile, mapping->file)));
		builder->frame_offsets[id + 1] = vector_get_count(&builder->frame_functions);
	}
}

static void add_stacks(const struct tree_builder *builder)
{
	struct call_tree *tree = builder->tree;
	const uint32_t *functions = builder->frame_functions.items;
	for (uint32_t id = 1; functions && id < builder->profile->stack_count; id++) {
		struct stackpipe_link link = builder->profile->stacks[id];
		uint32_t node = tree->node_of_stack[link.parent];
		for (uint32_t i = builder->frame_offsets[link.item + 1];
		     i-- > builder->frame_offsets[link.item];)
			node = chain_intern(&tree->nodes, node, functions[i]);
		tree->node_of_stack[id] = node;
	}
}

/* For each of the profile's functions, sets whether drop_frames hides it. */
static int find_dropped_functions(const struct stackpipe_profile *profile,
				  const struct frame_pruner *pruner, bool *is_dropped)
{
	struct error error = {};
	for (uint32_t id = 1; id < profile->function_count; id++) {
		int result = frame_pruner_match(
			pruner, profile_get_text(profile, profile->functions[id].name), &error);
		if (result < 0)
			return result;
		is_dropped[id] = result;
	}
	return 0;
}

/* Returns how many of a frame's lines, from the innermost, are a dropped function or its callees.
 */
static uint32_t count_dropped_lines(const struct stackpipe_profile *profile, uint32_t frame,
				    const bool *is_dropped)
{
	uint32_t count = 0, dropped_count = 0;
	for (uint32_t line = profile->frames[frame].line; line;
	     line = profile->lines[line].caller) {
		count++;
		dropped_count = is_dropped[profile->lines[line].function] ? count : dropped_count;
	}
	return dropped_count;
}

enum pruning_state : uint8_t {
	BEFORE_USER_FRAME, /* pprof keeps the dropped frames at the root, so that no stack is
			      emptied */
	AFTER_USER_FRAME,
	PRUNED,
};

/* Like add_stacks(), but a stack ends at the caller of its outermost dropped function. */
static void add_pruned_stacks(const struct tree_builder *builder, const bool *is_dropped,
			      enum pruning_state *states)
{
	struct call_tree *tree = builder->tree;
	const uint32_t *functions = builder->frame_functions.items;
	for (uint32_t id = 1; functions && id < builder->profile->stack_count; id++) {
		struct stackpipe_link link = builder->profile->stacks[id];
		uint32_t start = builder->frame_offsets[link.item],
			 end = builder->frame_offsets[link.item + 1],
			 dropped_count =
				 count_dropped_lines(builder->profile, link.item, is_dropped);
		if (states[link.parent] == PRUNED) {
			start = end;
			states[id] = PRUNED;
		} else if (!dropped_count) {
			states[id] = AFTER_USER_FRAME;
		} else if (states[link.parent] == AFTER_USER_FRAME) {
			start += dropped_count;
			states[id] = PRUNED;
		} else if (start + dropped_count < end) {
			start += dropped_count;
		}
		uint32_t node = tree->node_of_stack[link.parent];
		while (end-- > start)
			node = chain_intern(&tree->nodes, node, functions[end]);
		tree->node_of_stack[id] = node;
	}
}

/* An invalid pattern is not applied, as in pprof. The reader has warned of it. */
static int prune_and_add_stacks(const struct tree_builder *builder)
{
	const struct stackpipe_profile *profile = builder->profile;
	struct arena *arena = &builder->tree->arena;
	bool *is_dropped = ARENA_NEW(arena, bool, profile->function_count);
	enum pruning_state *states = ARENA_NEW(arena, enum pruning_state, profile->stack_count);
	if (!is_dropped || !states || vector_has_failed(&builder->frame_functions))
		return -ENOMEM;

	struct frame_pruner pruner;
	struct error error = {};
	int err = frame_pruner_init(
		&pruner, profile_get_text(profile, profile->metadata->drop_frames),
		profile_get_text(profile, profile->metadata->keep_frames), &error);
	if (!err)
		err = find_dropped_functions(profile, &pruner, is_dropped);
	frame_pruner_free(&pruner);
	if (err && err != -EINVAL)
		return err;
	add_pruned_stacks(builder, is_dropped, states);
	return 0;
}

int call_tree_build(struct call_tree *tree, const struct stackpipe_profile *profile,
		    enum function_identity identity)
{
	*tree = (struct call_tree){};
	struct tree_builder builder = { .tree = tree, .profile = profile, .identity = identity };
	builder.function_ids = ARENA_NEW(&tree->arena, uint32_t, profile->function_count);
	builder.frame_offsets = ARENA_NEW(&tree->arena, uint32_t, profile->frame_count + 1);
	tree->node_of_stack = ARENA_NEW(&tree->arena, uint32_t, profile->stack_count);
	if (tree->arena.failed || !blob_set_reset(&tree->strings) ||
	    !row_set_reset(&tree->functions, sizeof(struct call_tree_function)) ||
	    !chain_set_reset(&tree->nodes) || !vector_push(&tree->lines, 0))
		return -ENOMEM;

	add_frames(&builder);
	int err = 0;
	if (profile->metadata->drop_frames)
		err = prune_and_add_stacks(&builder);
	else
		add_stacks(&builder);
	bool has_failed = vector_has_failed(&builder.frame_functions) ||
			  vector_has_failed(&builder.go_functions) || builder.scratch.failed ||
			  vector_has_failed(&tree->lines) || blob_set_has_failed(&tree->strings) ||
			  row_set_has_failed(&tree->functions) || row_set_has_failed(&tree->nodes);
	vector_free(&builder.frame_functions);
	vector_free(&builder.go_functions);
	buffer_free(&builder.scratch);
	return has_failed ? -ENOMEM : err;
}

void call_tree_free(struct call_tree *tree)
{
	blob_set_free(&tree->strings);
	row_set_free(&tree->functions);
	vector_free(&tree->lines);
	row_set_free(&tree->nodes);
	arena_free(&tree->arena);
}

int64_t *call_tree_sum_values(struct call_tree *tree, const struct stackpipe_profile *profile,
			      uint32_t type)
{
	int64_t *values = ARENA_NEW(&tree->arena, int64_t, call_tree_get_node_count(tree));
	for (uint32_t i = 0; values && i < profile->sample_count; i++)
		values[tree->node_of_stack[profile->samples[i].stack]] +=
			stackpipe_values(profile, i)[type];
	return values;
}
