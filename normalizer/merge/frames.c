#include "normalizer/merge/frames.h"

static void add_functions(struct merge_input *input)
{
	for (uint32_t id = 1; id < input->profile->function_count; id++) {
		struct stackpipe_function function = input->profile->functions[id];
		function.name = merge_intern_string(input, function.name);
		function.system_name = merge_intern_string(input, function.system_name);
		function.file = merge_intern_string(input, function.file);
		function.script_id = 0; /* it is only meaningful within one isolate */
		input->ids[TABLE_FUNCTIONS][id] = builder_intern_function(input->builder, function);
	}
}

static void add_lines(struct merge_input *input)
{
	for (uint32_t id = 1; id < input->profile->line_count; id++) {
		struct stackpipe_line line = input->profile->lines[id];
		line.function = input->ids[TABLE_FUNCTIONS][line.function];
		line.caller = input->ids[TABLE_LINES][line.caller];
		input->ids[TABLE_LINES][id] = builder_intern_line(input->builder, line);
	}
}

/* A binary keeps the address at which the first profile loaded it, whatever ASLR did later. */
static uint32_t intern_mapping(struct merge_input *input, struct stackpipe_mapping mapping)
{
	struct merge *merge = input->merge;
	mapping.file = merge_intern_string(input, mapping.file);
	mapping.build_id = merge_intern_string(input, mapping.build_id);
	if (mapping.limit <= mapping.start || (!mapping.file && !mapping.build_id))
		return ROW_INTERN(&merge->builder.mappings, &mapping);

	struct mapping_key key = { mapping.offset, mapping.limit - mapping.start, mapping.flags,
				   mapping.build_id ? 0 : mapping.file, mapping.build_id };
	uint32_t row = ROW_INTERN(&merge->mapping_keys, &key);
	if (row == vector_get_count(&merge->mapping_ids))
		vector_push(&merge->mapping_ids, ROW_INTERN(&merge->builder.mappings, &mapping));
	return row < vector_get_count(&merge->mapping_ids) ? merge->mapping_ids.items[row] : 0;
}

static uint32_t intern_frame(struct merge_input *input, struct stackpipe_frame frame)
{
	const struct stackpipe_mapping *mapping = &input->profile->mappings[frame.mapping];
	frame.mapping = input->ids[TABLE_MAPPINGS][frame.mapping];
	frame.line = input->ids[TABLE_LINES][frame.line];
	if (frame.address >= mapping->start && frame.address < mapping->limit) {
		const struct stackpipe_mapping *merged = &ROW_SET_ROWS(
			&input->builder->mappings, struct stackpipe_mapping)[frame.mapping];
		frame.address += merged->start - mapping->start;
	}
	return builder_intern_frame(input->builder, frame);
}

static void add_stacks(struct merge_input *input)
{
	const struct stackpipe_link *links = input->profile->stacks;
	const uint32_t *frames = input->ids[TABLE_FRAMES];
	uint32_t *ids = input->ids[TABLE_STACKS];
	for (uint32_t id = 1; id < input->profile->stack_count; id++)
		ids[id] = chain_intern(&input->builder->stacks, ids[links[id].parent],
				       frames[links[id].item]);
}

void merge_add_frames(struct merge_input *input)
{
	const struct stackpipe_profile *profile = input->profile;
	add_functions(input);
	add_lines(input);
	for (uint32_t id = 1; id < profile->mapping_count; id++)
		input->ids[TABLE_MAPPINGS][id] = intern_mapping(input, profile->mappings[id]);
	for (uint32_t id = 1; id < profile->frame_count; id++)
		input->ids[TABLE_FRAMES][id] = intern_frame(input, profile->frames[id]);
	add_stacks(input);
}
