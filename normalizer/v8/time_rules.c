/* The rules for a time profile: its interval, its runtime frames, and the samples of a node. */
#include "normalizer/v8/tree.h"

enum {
	HITS,
	WALL,
	CPU,
	VALUE_COUNT
};

static int64_t measure_interval(const struct stackpipe_normalizer *normalizer, int64_t hits)
{
	const struct stackpipe_info *info = &normalizer->info;
	if (info->flags & STACKPIPE_EXACT_INTERVAL && info->interval)
		return info->interval;

	int64_t requested = normalizer->options.interval_nanos;
	if (!requested)
		requested = info->interval;
	int64_t measured = hits ? info->duration_nanos / hits / MICROSECOND * MICROSECOND : 0;
	if (!requested)
		return measured ? measured : MILLISECOND;
	return measured - requested > requested ? 2 * requested : MAX(measured, requested);
}

static text_t get_node_name(const struct tree *tree, uint32_t node)
{
	return get_raw_string(tree->normalizer, tree->nodes[node].name)->text;
}

static struct stackpipe_context *get_context(const struct tree *tree, uint32_t item)
{
	return &tree->normalizer->tables.contexts.items[item];
}

static uint32_t add_name(struct tree *tree, text_t name)
{
	uint32_t id = get_raw_string_count(tree->normalizer);
	struct raw_string string = { .text = name };
	return vector_push(&tree->normalizer->strings, string) ? id : 0;
}

static uint32_t add_node(struct tree *tree, uint32_t parent, text_t name)
{
	uint32_t id = tree->node_count++;
	tree->nodes[id] = (struct stackpipe_node){ .parent = parent, .name = add_name(tree, name) };
	tree->links[id] = (struct node_links){ .first_item = NO_ITEM,
					       .position = intern_node_position(tree, id) };
	return id;
}

static uint32_t add_non_js_node(struct tree *tree, uint32_t parent)
{
	uint32_t id = add_node(tree, parent, TEXT("Non JS threads activity"));
	uint32_t item = tree->item_count++;
	*get_context(tree, item) = (struct stackpipe_context){
		.node = id,
		.cpu_nanos = tree->normalizer->info.non_js_cpu_nanos,
	};
	tree->items[item].next = NO_ITEM;
	tree->links[id].first_item = item;
	return id;
}

/* Puts garbage collection and the other threads under a new frame. Lists run last to first. */
static void add_runtime_frames(struct tree *tree)
{
	const struct stackpipe_info *info = &tree->normalizer->info;
	struct node_links *links = tree->links;
	uint32_t runtime = add_node(tree, 0, TEXT("Node.js"));
	uint32_t collection = add_name(tree, TEXT("Garbage Collection"));

	uint32_t *tail = &links[runtime].last_child;
	if (info->flags & STACKPIPE_HAS_CPU_TIME && info->non_js_cpu_nanos) {
		*tail = add_non_js_node(tree, runtime);
		tail = &links[*tail].previous_sibling;
	}

	uint32_t *insertion_link = &links[0].last_child;
	for (uint32_t *link = insertion_link; *link;) {
		uint32_t child = *link;
		if (!TEXT_IS(get_node_name(tree, child), "(garbage collector)")) {
			link = &links[child].previous_sibling;
			continue;
		}
		insertion_link = link;
		*link = links[child].previous_sibling;
		tree->nodes[child].name = collection;
		tree->nodes[child].parent = runtime;
		links[child].position =
			intern_node_position(tree, child) | (links[child].position & HAS_HITS);
		*tail = child;
		tail = &links[child].previous_sibling;
		*tail = 0;
	}
	if (links[runtime].last_child) {
		links[runtime].previous_sibling = *insertion_link;
		*insertion_link = runtime;
	}
}

void time_begin(struct tree *tree)
{
	struct builder *builder = &tree->normalizer->builder;
	struct stackpipe_metadata *metadata = &builder->metadata;
	struct stackpipe_value_type *types = metadata->sample_types;

	types[HITS] = builder_intern_value_type(builder, TEXT("sample"), TEXT("count"));
	types[WALL] = builder_intern_value_type(builder, TEXT("wall"), TEXT("nanoseconds"));
	metadata->sample_type_count = CPU;
	if (tree->normalizer->info.flags & STACKPIPE_HAS_CPU_TIME) {
		types[CPU] = builder_intern_value_type(builder, TEXT("cpu"), TEXT("nanoseconds"));
		metadata->sample_type_count = VALUE_COUNT;
	}
	metadata->default_sample_type = WALL;
	metadata->period_type = types[WALL];
	metadata->period = tree->interval = measure_interval(tree->normalizer, metadata->weight);
	add_runtime_frames(tree);
}

static bool is_idle(const struct tree *tree, uint32_t node)
{
	return TEXT_IS(get_node_name(tree, node), "(idle)") &&
	       !(tree->normalizer->options.flags & STACKPIPE_KEEP_IDLE);
}

bool time_should_remove(const struct tree *tree, uint32_t root_child)
{
	if (is_idle(tree, root_child))
		return tree->links[root_child].first_item == NO_ITEM ||
		       tree->normalizer->info.flags & STACKPIPE_REMOVE_IDLE;
	return TEXT_IS(get_node_name(tree, root_child), "(program)") &&
	       !(tree->normalizer->options.flags & STACKPIPE_KEEP_IDLE);
}

/* The hits of one node that its contexts have not consumed yet. */
struct node_hits {
	struct tree *tree;
	uint32_t node, stack;
	int64_t hits_left;
	bool has_wall, has_cpu;
};

ALWAYS_INLINE void consume_hit(struct node_hits *node_hits, const struct stackpipe_context *context,
			       int64_t values[VALUE_COUNT])
{
	bool hit = node_hits->hits_left > 0;
	int64_t wall =
		context->wall_nanos ? MAX(context->wall_nanos, 0) : node_hits->tree->interval;
	node_hits->hits_left -= hit;
	values[HITS] = hit;
	values[WALL] = hit && node_hits->has_wall ? wall : 0;
	values[CPU] = node_hits->has_cpu ? context->cpu_nanos : 0;
}

ALWAYS_INLINE void add_context_sample(struct node_hits *node_hits,
				      const struct stackpipe_context *context, uint32_t labels)
{
	int64_t values[VALUE_COUNT];
	consume_hit(node_hits, context, values);
	builder_add_sample(
		&node_hits->tree->normalizer->builder,
		(struct stackpipe_sample){ node_hits->stack, labels, context->timestamp_nanos },
		values);
}

/* Returns the CPU time of the other contexts. */
ALWAYS_INLINE int64_t add_labelled_samples(struct node_hits *node_hits)
{
	struct tree *tree = node_hits->tree;
	struct stackpipe_normalizer *normalizer = tree->normalizer;
	int64_t other_cpu = 0;
	FOR_EACH_ITEM(item, tree, node_hits->node) {
		const struct stackpipe_context *context = get_context(tree, item);
		bool labelled = context->labels;
		uint32_t labels = 0;
		if (normalizer->options.label_fn)
			labels = call_label_function(normalizer, node_hits->node, context,
						     &labelled);
		else if (labelled)
			labels = intern_label_set(normalizer, context->labels);

		tree->items[item].labelled = labelled;
		if (labelled)
			add_context_sample(node_hits, context, labels);
		else if (node_hits->has_cpu)
			other_cpu =
				checked_add(&normalizer->builder, other_cpu, context->cpu_nanos);
	}
	return other_cpu;
}

ALWAYS_INLINE void add_remainder(struct node_hits *node_hits, int64_t cpu)
{
	struct tree *tree = node_hits->tree;
	struct builder *builder = &tree->normalizer->builder;
	bool split = tree->normalizer->options.flags & STACKPIPE_SAMPLE_PER_CONTEXT;
	struct stackpipe_sample sample = { node_hits->stack, get_node_labels(tree, node_hits->node),
					   0 };
	int64_t sum[VALUE_COUNT] = { [CPU] = split ? 0 : cpu };

	FOR_EACH_ITEM(item, tree, node_hits->node) {
		if (tree->items[item].labelled)
			continue;
		if (split) {
			add_context_sample(node_hits, get_context(tree, item), sample.labels);
			continue;
		}
		int64_t values[VALUE_COUNT];
		consume_hit(node_hits, get_context(tree, item), values);
		sum[HITS] += values[HITS];
		sum[WALL] = checked_add(builder, sum[WALL], values[WALL]);
	}

	int64_t wall = node_hits->has_wall ? tree->interval : 0;
	sum[HITS] += node_hits->hits_left;
	sum[WALL] = checked_add(builder, sum[WALL],
				checked_multiply(builder, node_hits->hits_left, wall));
	if (sum[HITS] || sum[CPU])
		builder_add_sample(builder, sample, sum);
}

void time_add_samples(struct tree *tree, uint32_t node, uint32_t stack)
{
	struct node_hits node_hits = {
		.tree = tree,
		.node = node,
		.stack = stack,
		.hits_left = tree->nodes[node].hits,
		.has_wall = !is_idle(tree, node),
		.has_cpu = tree->normalizer->info.flags & STACKPIPE_HAS_CPU_TIME,
	};
	int64_t cpu = add_labelled_samples(&node_hits);
	if (cpu || (node_hits.hits_left && node_hits.has_wall))
		add_remainder(&node_hits, cpu);
	else
		tree->normalizer->builder.metadata.idle_weight += node_hits.hits_left;
}
