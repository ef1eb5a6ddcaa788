#include "base/util.h"
#include "support/suite.h"

uint32_t get_random_below(uint64_t *state, uint32_t bound)
{
	*state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (uint32_t)(*state >> 33) % bound;
}

static uint32_t add_random_name(struct stackpipe_writer *writer, uint64_t *state)
{
	static const char *const names[] = { "", "a", "b", "c", "(idle)", "(garbage collector)" };
	return stackpipe_add_static_string(writer,
					   names[get_random_below(state, ARRAY_SIZE(names))]);
}

int write_random_tree(struct stackpipe_writer *writer, uint64_t seed, uint32_t node_count)
{
	for (uint32_t id = 0; id < node_count; id++) {
		struct stackpipe_node node = { .script = stackpipe_add_static_string(writer,
										     "/app.js") };
		node.parent = id ? get_random_below(&seed, id) : 0;
		node.name = add_random_name(writer, &seed);
		node.line = get_random_below(&seed, 3);
		node.script_id = get_random_below(&seed, 2);
		node.hits = get_random_below(&seed, 3);
		stackpipe_add_nodes(writer, &node, 1);
		if (get_random_below(&seed, 2))
			continue;

		struct stackpipe_label label = { .key = stackpipe_add_static_string(writer,
										    "route") };
		label.text = add_random_name(writer, &seed);
		struct stackpipe_context context = { id, 0, SECOND + id, 1000, 0 };
		context.labels = stackpipe_add_labels(writer, &label, get_random_below(&seed, 2));
		stackpipe_add_contexts(writer, &context, 1);
	}
	struct stackpipe_info info = { .size = sizeof(info),
				       .kind = STACKPIPE_TIME,
				       .flags = STACKPIPE_HAS_CPU_TIME,
				       .time_nanos = 2 * SECOND,
				       .duration_nanos = SECOND };
	return stackpipe_commit(writer, &info);
}

int normalize_written(struct stackpipe_normalizer *normalizer,
		      const struct stackpipe_writer *writer,
		      const struct stackpipe_options *options,
		      const struct stackpipe_profile **profile)
{
	size_t size;
	const void *raw = stackpipe_writer_bytes(writer, &size);
	return stackpipe_normalize(normalizer, raw, size, options, profile);
}
