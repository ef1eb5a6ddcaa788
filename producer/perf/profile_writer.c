#include "producer/perf/profile_writer.h"

#include "producer/readers/symbols.h"
#include "profile/tables.h"
#include "shm/raw.h"

#define ATTRIBUTE_EXECUTABLE "process.executable.name"
#define ATTRIBUTE_CONTAINER "container.id"

int profile_writer_begin(struct profile_writer *profile, struct stackpipe_writer *writer)
{
	profile->writer = writer;
	while (!vector_is_empty(&profile->added_frames))
		profile->location_ids.items[vector_pop(&profile->added_frames)] = 0;
	uint32_t frame_count = vector_get_count(&profile->collector->frames);
	if (frame_count > vector_get_count(&profile->location_ids) &&
	    !vector_reset_zeroed(&profile->location_ids, frame_count))
		return -ENOMEM;
	return row_set_reset(&profile->mappings, sizeof(struct stackpipe_mapping)) &&
			       row_set_reset(&profile->label_sets, sizeof(uint32_t))
		       ? 0
		       : -ENOMEM;
}

bool profile_writer_has_failed(const struct profile_writer *profile)
{
	return blob_set_has_failed(profile->strings) || row_set_has_failed(&profile->mappings) ||
	       vector_has_failed(&profile->added_frames) ||
	       row_set_has_failed(&profile->label_sets);
}

void profile_writer_free(struct profile_writer *profile)
{
	row_set_free(&profile->mappings);
	vector_free(&profile->location_ids);
	vector_free(&profile->added_frames);
	row_set_free(&profile->label_sets);
	vector_free(&profile->lines);
	vector_free(&profile->stack);
	buffer_free(&profile->name);
}

uint32_t profile_writer_add_string(struct profile_writer *profile, text_t text)
{
	uint32_t count = blob_set_get_count(profile->strings),
		 id = blob_intern(profile->strings, text);
	if (id == count)
		stackpipe_add_string(profile->writer, text.data, text.size);
	return id;
}

static uint32_t add_c_string(struct profile_writer *profile, const char *string)
{
	return profile_writer_add_string(profile, text_from_string(string));
}

static uint32_t add_mapping(struct profile_writer *profile, struct stackpipe_mapping mapping)
{
	uint32_t count = row_set_get_count(&profile->mappings),
		 id = ROW_INTERN(&profile->mappings, &mapping);
	if (id == count)
		stackpipe_add_mapping(profile->writer, &mapping);
	return id;
}

/*
 * Addresses are those of the file, not of the process, so equal frames merge across runs. Frames
 * with no name get a mapping of their own, whose flags tell `go tool pprof` to symbolize it.
 */
static void locate_in_file(struct profile_writer *profile, const struct binary *binary,
			   uint32_t frame, struct stackpipe_location *location)
{
	uint64_t offset = binary_get_frame_key(binary, frame).address;
	const struct segment *segment = binary_find_segment(binary, offset);
	struct stackpipe_mapping mapping = { .limit = UINT64_MAX };
	if (segment)
		mapping = (struct stackpipe_mapping){ segment->address,
						      segment->address + segment->size,
						      segment->offset };
	mapping.file = add_c_string(profile, binary->path);
	mapping.build_id = add_c_string(profile, binary->build_id.digits);
	if (binary->cache.frames.items[frame].line_count)
		mapping.flags = STACKPIPE_HAS_FUNCTIONS | STACKPIPE_HAS_FILENAMES |
				STACKPIPE_HAS_LINE_NUMBERS | STACKPIPE_HAS_INLINE_FRAMES;
	location->address = offset - mapping.offset + mapping.start;
	location->mapping = add_mapping(profile, mapping);
}

/* Splits the name that a runtime wrote in its perf map. */
static struct stackpipe_source_line parse_jit_name(struct profile_writer *profile, text_t name,
						   struct stackpipe_location *location)
{
	struct symbol symbol = parse_jit_symbol(name);
	buffer_clear(&profile->name);
	if (symbol.type)
		location->type = symbol.type;
	if (symbol.type == STACKPIPE_FRAME_V8JS && !symbol.name.size) {
		append_anonymous_name(&profile->name, symbol.line, symbol.column);
		symbol.name = buffer_get_text(&profile->name);
	} else if (location->type == STACKPIPE_FRAME_JVM && text_ends_with(name, TEXT(")"))) {
		/* RETURN_TYPE CLASS.METHOD(PARAMETERS) */
		text_t method = text_cut(&name, '(');
		text_cut(&method, ' ');
		symbol.name = text_contains(method, TEXT(".")) ? method : symbol.name;
	}
	struct stackpipe_source_line line = { .line = symbol.line, .column = symbol.column };
	line.name = profile_writer_add_string(profile, symbol.name);
	line.file = profile_writer_add_string(profile, symbol.file);
	return line;
}

static void add_binary_lines(struct profile_writer *profile,
			     const struct collected_frame *collected,
			     struct stackpipe_location *location)
{
	const struct frame_cache *cache = &collected->binary->cache;
	const struct frame *frame = &cache->frames.items[collected->frame];
	if (frame->is_go)
		location->type = STACKPIPE_FRAME_GO;
	for (uint32_t i = 0; i < frame->line_count; i++) {
		const struct frame_line *source = &cache->lines.items[frame->first_line + i];
		text_t name = blob_set_get(&cache->strings, source->name);
		if (collected->binary->kind == BINARY_PERF_MAP) {
			vector_push(&profile->lines, parse_jit_name(profile, name, location));
			continue;
		}
		struct stackpipe_source_line line = { .start_line = source->start_line,
						      .line = source->line };
		line.name = profile_writer_add_string(profile, name);
		line.system_name = profile_writer_add_string(
			profile, blob_set_get(&cache->strings, source->system_name));
		line.file = profile_writer_add_string(profile,
						      blob_set_get(&cache->strings, source->file));
		vector_push(&profile->lines, line);
	}
}

/* JIT addresses mean nothing outside their process, and kernel addresses would defeat KASLR. */
static uint32_t add_location(struct profile_writer *profile, uint32_t frame)
{
	if (!vector_push(&profile->added_frames, frame))
		return 0;
	const struct collected_frame *collected = &profile->collector->frames.items[frame];
	struct stackpipe_location location = { .type = collected->type };
	const char *placeholder = frame == FRAME_TRUNCATED ? "[truncated]" : "[unknown]";
	vector_clear(&profile->lines);
	if (collected->binary) {
		add_binary_lines(profile, collected, &location);
		placeholder = collected->binary->kind == BINARY_KERNEL ? "[kernel]" : "[jit]";
		if (collected->binary->kind == BINARY_ELF)
			locate_in_file(profile, collected->binary, collected->frame, &location);
	}
	if (vector_is_empty(&profile->lines) && !location.mapping)
		vector_push(&profile->lines, { .name = add_c_string(profile, placeholder) });
	if (collected->type == STACKPIPE_FRAME_KERNEL)
		location.mapping = add_mapping(
			profile, (struct stackpipe_mapping){
					 .file = add_c_string(profile, "[kernel.kallsyms]"),
					 .flags = STACKPIPE_HAS_FUNCTIONS });
	location.line_count = vector_get_count(&profile->lines);
	return profile->location_ids.items[frame] =
		       stackpipe_add_location(profile->writer, &location, profile->lines.items);
}

static uint32_t get_location_id(struct profile_writer *profile, uint32_t frame)
{
	uint32_t id = profile->location_ids.items[frame];
	return id ? id : add_location(profile, frame);
}

/* Each returns the number of labels that it made: none for an empty value. */
static size_t make_text_label(struct profile_writer *profile, struct stackpipe_label *label,
			      const char *key, const char *value)
{
	if (*value) {
		*label = (struct stackpipe_label){ .key = add_c_string(profile, key) };
		label->text = add_c_string(profile, value);
	}
	return *value != '\0';
}

static size_t make_number_label(struct profile_writer *profile, struct stackpipe_label *label,
				const char *key, uint32_t value)
{
	if (value)
		*label = (struct stackpipe_label){ add_c_string(profile, key),
						   STACKPIPE_LABEL_NUMBER, .number = value };
	return value != 0;
}

static size_t make_process_labels(struct profile_writer *profile, struct stackpipe_label labels[3],
				  const struct process *process)
{
	size_t count = make_number_label(profile, labels, ATTRIBUTE_PID, process->pid);
	count += make_text_label(profile, labels + count, ATTRIBUTE_EXECUTABLE, process->name.text);
	return count +
	       make_text_label(profile, labels + count, ATTRIBUTE_CONTAINER, process->container_id);
}

static uint32_t add_label_set(struct profile_writer *profile, uint32_t thread_id)
{
	uint32_t known_count = row_set_get_count(&profile->label_sets);
	uint32_t id = ROW_INTERN(&profile->label_sets, &thread_id);
	if (id != known_count)
		return id;
	const struct collector *collector = profile->collector;
	const struct thread_key *thread =
		&ROW_SET_ROWS(&collector->threads, struct thread_key)[thread_id];
	struct stackpipe_label labels[5];
	size_t count = 0;
	if (profile->labels_processes)
		count = make_process_labels(profile, labels,
					    collector->processes.items[thread->process - 1]);
	count += make_number_label(profile, labels + count, "thread.id", thread->tid);
	/* The writer gives an empty set no id, which would shift the ids of the later ones. */
	count += make_text_label(profile, labels + count, "thread.name",
				 *thread->name.text ? thread->name.text : "(unnamed)");
	stackpipe_add_labels(profile->writer, labels, count);
	return id;
}

void profile_writer_add_program_mapping(struct profile_writer *profile, uint32_t sample)
{
	const struct collector *collector = profile->collector;
	const struct stackpipe_link *links =
		ROW_SET_ROWS(&collector->stacks, struct stackpipe_link);
	text_t name = text_from_string(collector_get_sample_process(collector, sample)->name.text);
	for (uint32_t link = ROW_SET_ROWS(&collector->samples, struct sample_key)[sample].stack;
	     link && row_set_get_count(&profile->mappings) == 1; link = links[link].parent) {
		const struct binary *binary = collector->frames.items[links[link].item].binary;
		if (binary && binary->kind == BINARY_ELF &&
		    text_starts_with(text_from_string(basename(binary->path)), name))
			get_location_id(profile, links[link].item);
	}
}

void profile_writer_add_sample(struct profile_writer *profile, uint32_t sample,
			       const int64_t *values)
{
	const struct collector *collector = profile->collector;
	const struct sample_key *key =
		&ROW_SET_ROWS(&collector->samples, struct sample_key)[sample];
	const struct stackpipe_link *links =
		ROW_SET_ROWS(&collector->stacks, struct stackpipe_link);
	vector_clear(&profile->stack);
	for (uint32_t link = key->stack; link; link = links[link].parent)
		vector_push(&profile->stack, get_location_id(profile, links[link].item));

	struct stackpipe_stack_sample header = { vector_get_count(&profile->stack),
						 add_label_set(profile, key->thread),
						 key->timestamp_nanos };
	stackpipe_add_sample(profile->writer, &header, profile->stack.items, values);
}

void profile_writer_add_resource(struct profile_writer *profile, const struct process *process)
{
	struct stackpipe_label labels[3];
	stackpipe_add_resource(profile->writer, labels,
			       make_process_labels(profile, labels, process));
	identity_write(&process->identity, profile->writer);
}
