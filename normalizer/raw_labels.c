/* From a raw profile's labels, or a label function's, to label lists. */
#include "normalizer/normalizer.h"

int index_label_sets(struct stackpipe_normalizer *normalizer)
{
	uint32_t labels = vector_get_count(&normalizer->tables.labels);
	struct raw_label_set set = {};
	vector_clear(&normalizer->label_sets);
	vector_push(&normalizer->label_sets, set);

	VECTOR_FOR_EACH(count, &normalizer->tables.label_sets) {
		set = (struct raw_label_set){ .first = set.first + set.count, .count = *count };
		if (!set.count || set.count > labels - set.first)
			return INVALID(normalizer, "label set %u has an invalid count of %u labels",
				       vector_get_count(&normalizer->label_sets), set.count);
		if (set.count > STACKPIPE_MAX_LABELS)
			return TOO_BIG(normalizer, "a sample has %u labels, over the limit of %d",
				       set.count, STACKPIPE_MAX_LABELS);
		vector_push(&normalizer->label_sets, set);
	}
	return vector_has_failed(&normalizer->label_sets) ? error_set_no_memory(&normalizer->error)
							  : 0;
}

/* Receivers let a sample's label override the resource's, and some turn every '.' into '_'. */
static bool is_tenant_key(const struct stackpipe_normalizer *normalizer, uint32_t key)
{
	if (!normalizer->mapper.origin.tenant.size || key >= get_raw_string_count(normalizer))
		return false;
	text_t text = get_raw_string(normalizer, key)->text;
	return text.size == strlen(ATTRIBUTE_TENANT) && text_starts_with(text, TEXT("stackpipe")) &&
	       text_ends_with(text, TEXT("tenant"));
}

/* The keys of the first `fixed_count` labels cannot gain values. */
static void add_raw_label(struct stackpipe_normalizer *normalizer,
			  struct label_builder *list_builder, uint32_t fixed_count,
			  const struct stackpipe_label *raw)
{
	if (unlikely(is_tenant_key(normalizer, raw->key)))
		return;
	struct stackpipe_label label = { .key = intern_raw_string(normalizer, raw->key),
					 .kind = raw->kind };
	if (raw->kind == STACKPIPE_LABEL_NUMBER) {
		label.number = raw->number;
		label.unit = intern_raw_string(normalizer, raw->unit);
	} else if (raw->kind == STACKPIPE_LABEL_TEXT) {
		label.text = intern_raw_string(normalizer, raw->text);
	} else {
		error_record(&normalizer->error, EINVAL, "a label has the unknown kind %u",
			     raw->kind);
	}
	label_builder_add(&normalizer->builder, list_builder, fixed_count, label);
}

static uint32_t finish_label_list(struct stackpipe_normalizer *normalizer,
				  struct label_builder *list_builder,
				  const struct stackpipe_text_label *defaults, size_t count)
{
	label_builder_add_texts(&normalizer->builder, list_builder, defaults, count);
	if (list_builder->too_many)
		error_record(&normalizer->error, E2BIG,
			     "a sample or the resource has over %d labels, the limit",
			     STACKPIPE_MAX_LABELS);
	return label_builder_finish(&normalizer->builder, list_builder);
}

static struct raw_label_set *get_label_set(struct stackpipe_normalizer *normalizer, uint32_t id)
{
	if (id >= vector_get_count(&normalizer->label_sets)) {
		error_record(&normalizer->error, EINVAL, "label set %u was never added", id);
		id = 0;
	}
	return &normalizer->label_sets.items[id];
}

static const struct stackpipe_label *get_raw_label(const struct stackpipe_normalizer *normalizer,
						   const struct raw_label_set *set, uint32_t index)
{
	return &normalizer->tables.labels.items[set->first + index];
}

/* Adds missing keys from the profile's common labels, and then from the options'. */
static uint32_t finish_sample_labels(struct stackpipe_normalizer *normalizer,
				     struct label_builder *list_builder)
{
	const struct raw_label_set *common = get_label_set(normalizer, normalizer->info.labels);
	for (uint32_t i = 0, own = list_builder->count; i < common->count; i++)
		add_raw_label(normalizer, list_builder, own, get_raw_label(normalizer, common, i));
	return finish_label_list(normalizer, list_builder, normalizer->options.labels,
				 normalizer->options.label_count);
}

uint32_t intern_label_set(struct stackpipe_normalizer *normalizer, uint32_t id)
{
	struct raw_label_set *set = get_label_set(normalizer, id);
	if (set->list || (!set->count && !has_common_labels(normalizer)))
		return set->list;

	struct label_builder list_builder;
	label_builder_begin(&list_builder);
	for (uint32_t i = 0; i < set->count; i++)
		add_raw_label(normalizer, &list_builder, 0, get_raw_label(normalizer, set, i));
	set->list = finish_sample_labels(normalizer, &list_builder);
	return set->list;
}

static text_t get_checked_text(struct stackpipe_normalizer *normalizer, uint32_t raw)
{
	/* For an unknown string, intern_raw_string() records the error and gives 0. */
	return get_raw_string(normalizer, raw < get_raw_string_count(normalizer)
						  ? raw
						  : intern_raw_string(normalizer, raw))
		->text;
}

static void set_query_labels(struct stackpipe_normalizer *normalizer, uint32_t id,
			     struct stackpipe_label_query *query)
{
	const struct raw_label_set *set = get_label_set(normalizer, id);
	struct stackpipe_text_label *labels =
		vector_reset_zeroed(&normalizer->text_labels, set->count);
	if (!labels) {
		error_record(&normalizer->error, ENOMEM, "out of memory");
		return;
	}
	for (uint32_t i = 0; i < set->count; i++) {
		const struct stackpipe_label *raw = get_raw_label(normalizer, set, i);
		labels[i] = (struct stackpipe_text_label){
			.key = get_checked_text(normalizer, raw->key),
			.text = get_checked_text(normalizer, raw->text),
			.unit = get_checked_text(normalizer, raw->unit),
			.number = raw->number,
			.kind = raw->kind,
		};
	}
	query->labels = labels;
	query->label_count = set->count;
}

uint32_t call_label_function(struct stackpipe_normalizer *normalizer, uint32_t node,
			     const struct stackpipe_context *context, bool *labelled)
{
	const struct stackpipe_options *options = &normalizer->options;
	struct stackpipe_label_query query = {
		.node_id = node,
		.node = &normalizer->tables.nodes.items[node],
		.context = context,
	};
	query.name = get_raw_string(normalizer, query.node->name)->text;
	query.script = get_raw_string(normalizer, query.node->script)->text;
	if (context) {
		query.context_id = (uint32_t)(context - normalizer->tables.contexts.items);
		set_query_labels(normalizer, context->labels, &query);
	}

	const struct stackpipe_text_label *labels = nullptr;
	int count = normalizer->error.code ? 0 : options->label_fn(options->user, &query, &labels);
	if (count < 0)
		error_record(&normalizer->error, -count,
			     "the label function returned %d for node %u", count, node);
	*labelled = count > 0;
	if (count <= 0)
		return context ? 0 : intern_label_set(normalizer, 0);

	struct label_builder list_builder;
	label_builder_begin(&list_builder);
	label_builder_add_texts(&normalizer->builder, &list_builder, labels, (size_t)count);
	return finish_sample_labels(normalizer, &list_builder);
}

void add_resource(struct stackpipe_normalizer *normalizer,
		  const struct stackpipe_text_label *reserved, size_t reserved_count)
{
	struct label_builder list_builder;
	label_builder_begin(&list_builder);
	label_builder_add_texts(&normalizer->builder, &list_builder, reserved, reserved_count);
	VECTOR_FOR_EACH(label, &normalizer->tables.resource) {
		if (label->key) /* receivers refuse an empty key */
			add_raw_label(normalizer, &list_builder, list_builder.count, label);
	}
	normalizer->builder.metadata.resource =
		finish_label_list(normalizer, &list_builder, normalizer->options.resource,
				  normalizer->options.resource_count);
}
