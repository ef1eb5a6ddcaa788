#include "normalizer/merge/samples.h"

#include "normalizer/merge/iterations.h"
#include "profile/temporality.h"

/* Where the values of one member go. */
struct value_sink {
	uint32_t pending_types;	       /* a bit for each type that is not summed at once */
	pending_value_vector *pending; /* nullptr discards the values of those types */
};

/* Label lists are interned on use, since the profile's tables also hold its resource. */
static uint32_t intern_label_list(struct merge_input *input, uint32_t list)
{
	uint32_t *merged_id = &input->ids[TABLE_LABEL_LISTS][list];
	if (*merged_id || !list)
		return *merged_id;
	struct label_builder labels;
	label_builder_begin(&labels);
	FOR_EACH_LABEL(label, input->profile, list) {
		if (!label_is_member_label(input->profile, label))
			label_builder_add(input->builder, &labels, 0,
					  merge_translate_label(input, *label));
	}
	return *merged_id = label_builder_finish(input->builder, &labels);
}

/* Returns the index of the sample's first sum. */
static size_t intern_sample(struct merge_input *input, struct stackpipe_sample sample)
{
	struct merge *merge = input->merge;
	size_t type_count = input->builder->metadata.sample_type_count;
	sample.stack = input->ids[TABLE_STACKS][sample.stack];
	sample.labels = intern_label_list(input, sample.labels);
	size_t first = ROW_INTERN_AT(&merge->sample_keys, stack, &sample) * type_count;
	if (first * sizeof(int64_t) < merge->sums.bytes.size)
		return first;
	int64_t *row =
		vector_has_failed(&merge->sums) ? nullptr : vector_extend(&merge->sums, type_count);
	if (!row)
		return 0;
	memset(row, 0, type_count * sizeof(*row));
	return first;
}

ALWAYS_INLINE void store_value(struct merge *merge, struct value_sink sink, uint32_t type,
			       struct pending_value value)
{
	int64_t *sum = &merge->sums.items[value.index];
	if (!(sink.pending_types >> type & 1))
		*sum = checked_add(&merge->builder, *sum, value.value);
	else if (sink.pending && value.value)
		vector_push(sink.pending, value);
}

static int check_sink(struct value_sink sink, struct error *error)
{
	return sink.pending && vector_has_failed(sink.pending) ? error_set_no_memory(error) : 0;
}

static int add_samples(struct merge_input *input, const struct member *member,
		       struct value_sink sink, struct error *error)
{
	struct merge *merge = input->merge;
	for (uint32_t i = member->start; i < member->end; i++) {
		size_t first = intern_sample(input, input->profile->samples[i]);
		const int64_t *values = stackpipe_values(input->profile, i);
		for (uint32_t types = merge->common_types; types; types &= types - 1) {
			uint32_t type = (uint32_t)__builtin_ctz(types);
			int64_t value = checked_multiply(
				input->builder, values[input->columns[type]], input->scales[type]);
			store_value(merge, sink, type,
				    (struct pending_value){ first + type, value });
		}
	}
	return check_sink(sink, error);
}

static bool has_nonzero_value(const struct merge_input *input, const struct member *member,
			      uint32_t type_mask)
{
	for (uint32_t i = member->start; type_mask && i < member->end; i++) {
		for (uint32_t types = type_mask; types; types &= types - 1) {
			if (stackpipe_values(input->profile,
					     i)[input->columns[__builtin_ctz(types)]])
				return true;
		}
	}
	return false;
}

/* Returns a bit for each merged type in which the member is a snapshot. */
static uint32_t get_snapshot_types(const struct merge_input *input, const struct member *member)
{
	const struct builder *builder = input->builder;
	enum temporality temporality = profile_get_member_temporality(
		input->profile, member->labels, member->duration_nanos);
	uint32_t types = 0;
	for (uint32_t i = 0; i < builder->metadata.sample_type_count; i++) {
		text_t name =
			blob_set_get(&builder->strings, builder->metadata.sample_types[i].type);
		types |= (uint32_t)sample_type_is_snapshot(name, temporality) << i;
	}
	types &= input->merge->common_types;
	/* A bundle's time profiles have its heap columns too, and are not empty heap snapshots. */
	return member->labels && !has_nonzero_value(input, member, types) ? 0 : types;
}

/* Leaves `*process` at 0 if the member has no process identity. */
static int identify_process(struct merge_input *input, const struct member *member,
			    uint32_t *process, struct error *error)
{
	struct merge *merge = input->merge;
	member_format_process_key(input->profile, member, &merge->process_key);
	text_t key = buffer_get_text(&merge->process_key);
	if (merge->process_key.failed ||
	    (key.size && snapshots_intern_process(&merge->snapshots, key, process)))
		return error_set_no_memory(error);
	merge->depends_on_order |= *process != 0;
	return 0;
}

static struct value_sink open_snapshot_sink(struct merge *merge, struct snapshot_key key,
					    uint32_t snapshot_types)
{
	if (key.process) {
		struct snapshot_key latest = merge->snapshots.latest.items[key.process].key;
		if (latest.process && (!key.family || key.family != latest.family))
			merge->notes |= MERGE_REPLACED_SNAPSHOTS;
		return (struct value_sink){ snapshot_types,
					    snapshots_begin(&merge->snapshots, key) };
	}
	if (snapshot_types && merge->unidentified_snapshot_count++)
		merge->notes |= MERGE_SUMMED_SNAPSHOTS;
	return (struct value_sink){};
}

static void add_extent(struct merge *merge, int64_t duration_nanos, int64_t iterations)
{
	struct builder *builder = &merge->builder;
	builder->metadata.duration_nanos =
		checked_add(builder, builder->metadata.duration_nanos, duration_nanos);
	merge->iterations = checked_add(builder, merge->iterations, iterations);
	merge->lacks_iterations |= !iterations;
}

int merge_add_member(struct merge_input *input, const struct member *member, struct error *error)
{
	struct merge *merge = input->merge;
	struct chunk part = {
		.key = { .time_nanos = member->time_nanos,
			 .family = profile_id_get_family(member->id) },
		.snapshot_types = get_snapshot_types(input, member),
		.duration_nanos = member->duration_nanos,
		.iterations = profile_get_iterations(input->profile, member->labels),
	};
	if (part.snapshot_types && identify_process(input, member, &part.key.process, error))
		return error->code;

	if (!chunk_id_parse(member->id, &part.range)) {
		add_extent(merge, part.duration_nanos, part.iterations);
		return add_samples(input, member,
				   open_snapshot_sink(merge, part.key, part.snapshot_types), error);
	}
	merge->depends_on_order = true;
	if (!vector_push(&merge->chunks, part))
		return error_set_no_memory(error);
	struct value_sink sink = { UINT32_MAX, &vector_get_end(&merge->chunks)[-1].values };
	return add_samples(input, member, sink, error);
}

static int add_selected_chunks(struct merge *merge, struct error *error)
{
	uint32_t type_count = merge->builder.metadata.sample_type_count;
	const struct chunk *previous = nullptr;
	struct value_sink sink = {};
	VECTOR_FOR_EACH(chunk, &merge->chunks) {
		if (!chunk->is_selected) {
			merge->notes |= MERGE_DROPPED_CHUNKS;
			continue;
		}
		if (!previous || previous->key.family != chunk->key.family) {
			add_extent(merge, chunk->duration_nanos, chunk->iterations);
			sink = (struct value_sink){};
		}
		/* In a bundle, a chunk whose snapshot values are all zero is no snapshot. */
		if (!sink.pending_types && chunk->snapshot_types &&
		    (chunk->key.process || !previous || previous->key.family != chunk->key.family))
			sink = open_snapshot_sink(merge, chunk->key, chunk->snapshot_types);
		previous = chunk;
		VECTOR_FOR_EACH(value, &chunk->values)
			store_value(merge, sink, (uint32_t)(value->index % type_count), *value);
		if (check_sink(sink, error))
			return error->code;
	}
	return 0;
}

int merge_add_pending_values(struct merge *merge, struct error *error)
{
	if (chunks_select(&merge->chunks, &merge->profile_ids))
		return error_set_no_memory(error);
	if (add_selected_chunks(merge, error))
		return error->code;
	VECTOR_FOR_EACH(snapshot, &merge->snapshots.latest) {
		VECTOR_FOR_EACH(value, &snapshot->values)
			store_value(merge, (struct value_sink){}, 0, *value);
	}
	return 0;
}
