#include "producer/bench.h"
#include "producer/readers/reader.h"

void recording_load(struct recording *recording, const char *path)
{
	struct reader reader = {};
	struct stackpipe_writer *writer = stackpipe_writer_new();
	exit_on_error(read_profile(&reader, path, writer, 0), "read the profile");
	exit_on_error(stackpipe_commit(writer, &reader.info), "commit");

	/* Normalizing adds runtime frames to its copy of the tables, so they are copied in again.
	 */
	size_t size;
	const struct stackpipe_profile *profile;
	const char *raw = stackpipe_writer_bytes(writer, &size);
	struct stackpipe_normalizer *normalizer = &recording->normalizer;
	exit_on_error(stackpipe_normalize(normalizer, raw, size, nullptr, &profile), "normalize");
	exit_on_error(normalizer_add_part(normalizer, raw,
					  (struct part_header){ (uint32_t)size, PART_FIRST }),
		      "copy");

	for (uint32_t i = 0; i < profile->sample_count; i++) {
		uint32_t depth = 0;
		for (uint32_t stack = profile->samples[i].stack; stack;
		     stack = profile->stacks[stack].parent)
			depth += vector_push(&recording->locations, profile->stacks[stack].item);
		vector_push(&recording->depths, depth);
	}
	stackpipe_writer_free(writer);
	reader_free(&reader);
}

#define ROWS(vector) (vector).items, vector_get_count(&(vector))

int replay_tree(const struct recording *recording, struct stackpipe_writer *writer)
{
	const struct raw_tables *raw = &recording->normalizer.tables;
	for (text_t rest = buffer_get_text(&raw->strings); rest.size;) {
		uint32_t size;
		memcpy(&size, rest.data, sizeof(size));
		stackpipe_add_string(writer, rest.data + sizeof(size), size);
		rest = text_skip(rest, sizeof(size) + size);
	}
	const struct stackpipe_label *labels = raw->labels.items;
	VECTOR_FOR_EACH(count, &raw->label_sets) {
		stackpipe_add_labels(writer, labels, *count);
		labels += *count;
	}
	stackpipe_add_nodes(writer, ROWS(raw->nodes));
	stackpipe_add_contexts(writer, ROWS(raw->contexts));
	stackpipe_add_allocations(writer, ROWS(raw->allocations));
	struct stackpipe_info info = recording->normalizer.info;
	info.time_nanos = 0;
	return stackpipe_commit(writer, &info);
}

/* The normalized ids serve as the writer's, as both count from 1 in order. */
int replay_stacks(const struct recording *recording, struct stackpipe_writer *writer)
{
	const struct stackpipe_profile *profile = &recording->normalizer.builder.profile;
	const struct stackpipe_metadata *metadata = profile->metadata;
	for (uint32_t id = 1; id < profile->string_count; id++)
		stackpipe_add_string(writer, stackpipe_string(profile, id),
				     profile->strings[id].size);
	for (uint32_t i = 0; i < metadata->sample_type_count; i++)
		stackpipe_add_sample_type(writer, metadata->sample_types[i].type,
					  metadata->sample_types[i].unit);
	for (uint32_t id = 1; id < profile->frame_count; id++) {
		const struct stackpipe_line *line = &profile->lines[profile->frames[id].line];
		const struct stackpipe_function *function = &profile->functions[line->function];
		stackpipe_add_location(writer, &(struct stackpipe_location){ .line_count = 1 },
				       &(struct stackpipe_source_line){ function->name, 0,
									function->file,
									.line = line->line });
	}

	const uint32_t *locations = recording->locations.items;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		struct stackpipe_stack_sample sample = { .depth = recording->depths.items[i] };
		stackpipe_add_sample(writer, &sample, locations, stackpipe_values(profile, i));
		locations += sample.depth;
	}
	return stackpipe_commit(writer, &(struct stackpipe_info){ sizeof(struct stackpipe_info),
								  STACKPIPE_STACKS });
}
