#include "producer/readers/perf_locations.h"

#include "producer/readers/scanning.h"

void perf_locations_free(struct perf_locations *locations)
{
	struct reader *reader = locations->table->reader;
	reader_free_vector(reader, &locations->binary_sources);
	reader_free_vector(reader, &locations->inlined_names);
	reader_free_buffer(reader, &locations->name);
}

static bool is_kernel_binary(text_t binary)
{
	return text_starts_with(binary, TEXT("[kernel")) ||
	       text_ends_with(binary, TEXT("vmlinux")) || text_ends_with(binary, TEXT(".ko"));
}

/* These are named after a process id, which would keep two runs from matching. */
static bool is_jit_binary(text_t binary)
{
	return text_ends_with(binary, TEXT(".map"))
		       ? text_contains(binary, TEXT("/perf-"))
		       : text_ends_with(binary, TEXT(".so")) &&
				 text_contains(binary, TEXT("/jitted-"));
}

static bool is_native(uint32_t type)
{
	return type == STACKPIPE_FRAME_NATIVE || type == STACKPIPE_FRAME_KERNEL;
}

/* A frame with no symbol is named after its binary, as in "[libc.so.6]". */
static text_t format_unknown_name(struct buffer *name, text_t binary)
{
	text_t directory = binary, base_name = binary;
	cut_last(&directory, '/', &base_name);
	name->size = 0;
	buffer_printf(name, text_starts_with(base_name, TEXT("[")) ? "%.*s" : "[%.*s]",
		      TEXT_ARGS(base_name.size ? base_name : TEXT("unknown")));
	return buffer_get_text(name);
}

static void set_binary_source(struct perf_locations *locations, uint32_t name, uint32_t location)
{
	while (name >= vector_get_count(&locations->binary_sources)) {
		if (!vector_push(&locations->binary_sources, 0))
			return;
	}
	if (!locations->binary_sources.items[name])
		locations->binary_sources.items[name] = location;
}

/* perf prints no binary for inlined frames. The frame that contains them has the same address. */
static void track_inlined_frames(struct perf_locations *locations, uint32_t id, uint64_t address)
{
	const struct text_location *location = stack_table_get_location(locations->table, id);
	if (address != locations->inlined_address)
		vector_truncate(&locations->inlined_names, 0);
	locations->inlined_address = address;
	if (!location->binary) {
		vector_push(&locations->inlined_names, location->name);
		return;
	}
	set_binary_source(locations, location->name, id);
	while (!vector_is_empty(&locations->inlined_names))
		set_binary_source(locations, vector_pop(&locations->inlined_names), id);
}

uint32_t perf_locations_add_frame(struct perf_locations *locations, const struct perf_frame *frame)
{
	struct symbol symbol = parse_jit_symbol(frame->symbol);
	if (!symbol.type && !is_jit_binary(frame->binary))
		symbol.type = is_kernel_binary(frame->binary) ? STACKPIPE_FRAME_KERNEL
							      : STACKPIPE_FRAME_NATIVE;
	text_t binary = is_native(symbol.type) && !TEXT_IS(frame->binary, "[unknown]")
				? frame->binary
				: TEXT("");
	bool is_unknown = !frame->symbol.size || TEXT_IS(frame->symbol, "[unknown]");
	if (is_unknown)
		symbol.name = format_unknown_name(&locations->name, binary);

	struct text_location location = stack_table_make_location(locations->table, &symbol);
	location.binary = reader_intern(locations->table->reader, binary);
	uint32_t id = stack_table_intern_location(locations->table, &location);
	if (is_native(symbol.type) && !is_unknown)
		track_inlined_frames(locations, id, frame->address);
	return id;
}

uint32_t perf_locations_add_source_line(struct perf_locations *locations, uint32_t location,
					text_t file, uint32_t line)
{
	struct text_location copy = *stack_table_get_location(locations->table, location);
	if (!file.size || copy.file)
		return location;
	copy.file = reader_intern(locations->table->reader, file);
	copy.line = line;
	locations->has_source_lines = true;
	return stack_table_intern_location(locations->table, &copy);
}

static void assign_binaries(struct perf_locations *locations)
{
	const u32_vector *sources = &locations->binary_sources;
	for (uint32_t id = 1; id < row_set_get_count(&locations->table->locations); id++) {
		struct text_location *location = stack_table_get_location(locations->table, id);
		if (!is_native(location->type) || location->binary ||
		    location->name >= vector_get_count(sources) || !sources->items[location->name])
			continue;
		const struct text_location *source =
			stack_table_get_location(locations->table, sources->items[location->name]);
		location->binary = source->binary;
		location->type = source->type;
	}
}

struct function_key {
	uint32_t name, binary, file;
};

struct file_tally {
	uint32_t line_count;
	uint32_t file; /* under a key with no file: the one that has `line_count` lines */
};

struct file_counts {
	struct row_set keys;
	VECTOR(struct file_tally) tallies; /* by key */
};

/* `tallies` has enough capacity for every key. */
static struct file_tally *get_tally(struct file_counts *counts,
				    const struct text_location *location, uint32_t file)
{
	struct function_key key = { location->name, location->binary, file };
	return &counts->tallies.items[ROW_INTERN(&counts->keys, &key)];
}

/*
 * A source line is that of the innermost inlined code, which may be in a header, and some addresses
 * have none. Each function gets the file in which it has the most lines, and loses the other lines.
 */
static void choose_files(struct file_counts *counts, struct text_location *locations,
			 uint32_t location_count)
{
	for (uint32_t id = 1; id < location_count; id++) {
		const struct text_location *location = &locations[id];
		if (!location->file)
			continue;
		uint32_t line_count = ++get_tally(counts, location, location->file)->line_count;
		struct file_tally *best = get_tally(counts, location, 0);
		if (line_count > best->line_count)
			*best = (struct file_tally){ line_count, location->file };
	}
	for (uint32_t id = 1; id < location_count; id++) {
		struct text_location *location = &locations[id];
		if (!is_native(location->type))
			continue;
		uint32_t file = get_tally(counts, location, 0)->file;
		location->line = location->file == file ? location->line : 0;
		location->file = file;
	}
}

static void assign_files(struct stack_table *table)
{
	struct file_counts counts = {};
	uint32_t location_count = row_set_get_count(&table->locations);
	if (row_set_reset(&counts.keys, sizeof(struct function_key)) &&
	    vector_reset_zeroed(&counts.tallies, 2 * (size_t)location_count))
		choose_files(&counts, stack_table_get_location(table, 0), location_count);
	else
		reader_set_no_memory(table->reader);
	reader_free_row_set(table->reader, &counts.keys);
	vector_free(&counts.tallies);
}

void perf_locations_finish(struct perf_locations *locations)
{
	assign_binaries(locations);
	if (locations->has_source_lines)
		assign_files(locations->table);
}
