#include "producer/readers/stack_table.h"

#include <stdckdint.h>

#include "base/limits.h"
#include "profile/tables.h"

static_assert(STACKPIPE_MAX_SAMPLE_TYPES <= 32, "a type mask has 32 bits");

int stack_table_init(struct stack_table *table, struct reader *reader)
{
	*table = (struct stack_table){ reader };
	reader->info.kind = STACKPIPE_STACKS;
	if (!chain_set_reset(&table->stacks) || !chain_set_reset(&table->roots) ||
	    !row_set_reset(&table->locations, sizeof(struct text_location)))
		return error_set_no_memory(&reader->result.error);
	return 0;
}

void stack_table_free(struct stack_table *table)
{
	reader_free_row_set(table->reader, &table->stacks);
	reader_free_row_set(table->reader, &table->roots);
	reader_free_row_set(table->reader, &table->locations);
	reader_free_vector(table->reader, &table->sums);
	reader_free_buffer(table->reader, &table->name);
}

struct text_location stack_table_make_location(struct stack_table *table,
					       const struct symbol *symbol)
{
	text_t name = symbol->name;
	if (!name.size && symbol->type == STACKPIPE_FRAME_V8JS) {
		table->name.size = 0;
		append_anonymous_name(&table->name, symbol->line, symbol->column);
		name = buffer_get_text(&table->name);
	}
	struct text_location location = { .name = reader_intern(table->reader, name),
					  .line = symbol->line,
					  .column = symbol->column,
					  .type = symbol->type };
	location.file = symbol->file.size ? reader_intern(table->reader, symbol->file) : 0;
	return location;
}

void stack_table_add_value(struct stack_table *table, uint32_t stack, sum_t value)
{
	if (stack >= vector_get_count(&table->sums)) {
		if (stack > MAX_NODES) {
			error_record(&table->reader->result.error, E2BIG,
				     "the distinct stacks have more nodes than the limit of %zu",
				     MAX_NODES);
			return;
		}
		size_t added_count = stack + 1 - vector_get_count(&table->sums);
		sum_t *added = vector_extend(&table->sums, added_count);
		if (!added)
			return;
		memset(added, 0, added_count * sizeof(*added));
	}
	table->sums.items[stack] += value;
}

/* Locations and mappings are written on first use, so those of omitted series are not. */
struct table_writer {
	struct stack_table *table;
	u32_vector location_ids; /* the writer's id for each location, or 0 */
	struct row_set binaries; /* a string id for each of the writer's mappings */
	u32_vector frames;
	uint32_t labels;
};

static uint32_t write_location(struct table_writer *state, uint32_t id)
{
	struct stackpipe_writer *writer = state->table->reader->writer;
	const struct text_location *source = stack_table_get_location(state->table, id);
	struct stackpipe_location location = { .line_count = 1, .type = source->type };
	uint32_t mapping_count = row_set_get_count(&state->binaries);
	location.mapping = source->binary ? ROW_INTERN(&state->binaries, &source->binary) : 0;
	if (location.mapping == mapping_count)
		stackpipe_add_mapping(
			writer, &(struct stackpipe_mapping){ .file = source->binary,
							     .flags = STACKPIPE_HAS_FUNCTIONS });
	struct stackpipe_source_line line = { .name = source->name,
					      .file = source->file,
					      .line = source->line,
					      .column = source->column };
	return stackpipe_add_location(writer, &location, &line);
}

/* Sets `labels`, and `frames` to the locations from the leaf. Returns the series of `stack`. */
static uint32_t collect_frames(struct table_writer *state, uint32_t stack)
{
	const struct stackpipe_link *links =
		ROW_SET_ROWS(&state->table->stacks, struct stackpipe_link);
	vector_truncate(&state->frames, 0);
	for (; links[stack].parent; stack = links[stack].parent)
		vector_push(&state->frames, links[stack].item);
	struct stackpipe_link root =
		ROW_SET_ROWS(&state->table->roots, struct stackpipe_link)[links[stack].item];
	state->labels = root.item;
	return root.parent - 1;
}

static void write_sample(struct table_writer *state, uint32_t type_mask, uint32_t type_count,
			 sum_t sum)
{
	struct reader *reader = state->table->reader;
	int64_t value, values[STACKPIPE_MAX_SAMPLE_TYPES];
	if (ckd_add(&value, sum, 0))
		error_record(&reader->result.error, EOVERFLOW,
			     "the total of a stack does not fit in 64 bits");
	for (uint32_t type = 0; type < type_count; type++)
		values[type] = type_mask >> type & 1 ? value : 0;
	VECTOR_FOR_EACH(frame, &state->frames) {
		uint32_t *written_id = &state->location_ids.items[*frame];
		if (unlikely(!*written_id))
			*written_id = write_location(state, *frame);
		*frame = *written_id;
	}
	struct stackpipe_stack_sample sample = { vector_get_count(&state->frames),
						 .labels = state->labels };
	stackpipe_add_sample(reader->writer, &sample, state->frames.items, values);
}

void stack_table_write(struct stack_table *table, const uint32_t *type_masks, uint32_t type_count,
		       int64_t divisor)
{
	struct reader *reader = table->reader;
	struct table_writer state = { table };
	/* After a failed allocation, a root may be missing from a stack. */
	if (row_set_has_failed(&table->stacks) || row_set_has_failed(&table->roots) ||
	    !vector_reset_zeroed(&state.location_ids, row_set_get_count(&table->locations)) ||
	    !row_set_reset(&state.binaries, sizeof(uint32_t)))
		reader_set_no_memory(reader);

	for (uint32_t stack = 1;
	     stack < vector_get_count(&table->sums) && !reader->result.error.code; stack++) {
		sum_t sum = table->sums.items[stack];
		uint32_t type_mask = sum ? type_masks[collect_frames(&state, stack)] : 0;
		if (type_mask)
			write_sample(&state, type_mask, type_count, sum / divisor);
	}
	reader_free_vector(reader, &state.location_ids);
	reader_free_row_set(reader, &state.binaries);
	reader_free_vector(reader, &state.frames);
}
