#include "normalizer/builder.h"

#include "base/limits.h"

int builder_reset(struct builder *builder, struct error *error)
{
	builder->metadata = (struct stackpipe_metadata){};
	builder->overflowed = false;
	vector_clear(&builder->samples);
	vector_clear(&builder->values);
	vector_clear(&builder->comments);
	vector_clear(&builder->scripts);
	buffer_clear(&builder->repaired);
	bool ready = blob_set_reset(&builder->strings) &&
		     row_set_reset(&builder->functions, sizeof(struct stackpipe_function)) &&
		     row_set_reset(&builder->lines, sizeof(struct stackpipe_line)) &&
		     row_set_reset(&builder->mappings, sizeof(struct stackpipe_mapping)) &&
		     row_set_reset(&builder->frames, sizeof(struct stackpipe_frame)) &&
		     row_set_reset(&builder->labels, sizeof(struct stackpipe_label)) &&
		     chain_set_reset(&builder->stacks) && chain_set_reset(&builder->label_lists);
	return ready ? 0 : error_set_no_memory(error);
}

void builder_free(struct builder *builder)
{
	blob_set_free(&builder->strings);
	row_set_free(&builder->functions);
	row_set_free(&builder->lines);
	row_set_free(&builder->mappings);
	row_set_free(&builder->frames);
	row_set_free(&builder->labels);
	row_set_free(&builder->stacks);
	row_set_free(&builder->label_lists);
	vector_free(&builder->samples);
	vector_free(&builder->values);
	vector_free(&builder->comments);
	vector_free(&builder->scripts);
	buffer_free(&builder->repaired);
}

static bool has_allocation_failed(const struct builder *builder)
{
	return blob_set_has_failed(&builder->strings) || row_set_has_failed(&builder->functions) ||
	       row_set_has_failed(&builder->lines) || row_set_has_failed(&builder->mappings) ||
	       row_set_has_failed(&builder->frames) || row_set_has_failed(&builder->labels) ||
	       row_set_has_failed(&builder->stacks) || row_set_has_failed(&builder->label_lists) ||
	       vector_has_failed(&builder->samples) || vector_has_failed(&builder->values) ||
	       vector_has_failed(&builder->comments) || vector_has_failed(&builder->scripts) ||
	       builder->repaired.failed;
}

static void compute_totals(struct builder *builder)
{
	const int64_t *values = builder->values.items;
	size_t count = vector_get_count(&builder->values);
	uint32_t types = builder->metadata.sample_type_count;
	for (uint32_t type = 0; type < types; type++) {
		int64_t total = 0;
		bool overflowed = false;
		for (size_t i = type; i < count; i += types) {
			uint64_t size = values[i] < 0 ? -(uint64_t)values[i] : (uint64_t)values[i];
			overflowed |= ckd_add(&total, total, size);
		}
		builder->metadata.totals[type] = total;
		builder->overflowed |= overflowed;
	}
}

int builder_check(struct builder *builder, struct error *error)
{
	const struct buffer *buffers[TABLE_COUNT] = {
		[TABLE_TEXT] = &builder->strings.bytes,
		[TABLE_STRINGS] = &builder->strings.spans.bytes,
		[TABLE_FUNCTIONS] = &builder->functions.rows,
		[TABLE_LINES] = &builder->lines.rows,
		[TABLE_MAPPINGS] = &builder->mappings.rows,
		[TABLE_FRAMES] = &builder->frames.rows,
		[TABLE_STACKS] = &builder->stacks.rows,
		[TABLE_LABELS] = &builder->labels.rows,
		[TABLE_LABEL_LISTS] = &builder->label_lists.rows,
		[TABLE_SAMPLES] = &builder->samples.bytes,
		[TABLE_VALUES] = &builder->values.bytes,
		[TABLE_COMMENTS] = &builder->comments.bytes,
		[TABLE_SCRIPTS] = &builder->scripts.bytes,
	};
	bool is_full = builder->strings.is_full;
	builder->tables[TABLE_METADATA] =
		(text_t){ (const char *)&builder->metadata, sizeof(builder->metadata) };
	for (int table = TABLE_TEXT; table < TABLE_COUNT; table++) {
		is_full |= buffers[table]->size > MAX_TABLE_BYTES;
		builder->tables[table] = (text_t){ buffers[table]->data, buffers[table]->size };
	}
	if (is_full)
		return error_set(error, E2BIG, "a normalized table is over the limit of 4 GiB");
	return has_allocation_failed(builder) ? error_set_no_memory(error) : 0;
}

int builder_finish(struct builder *builder, struct error *error)
{
	if (builder_check(builder, error))
		return error->code;
	compute_totals(builder);
	if (builder->overflowed)
		return error_set(error, EOVERFLOW, "a value or a total does not fit in 64 bits");
	builder->profile = profile_from_tables(builder->tables);
	return 0;
}

uint32_t builder_intern_string(struct builder *builder, text_t text)
{
	if (unlikely(utf8_get_valid_size(text) != text.size)) {
		builder->repaired.size = 0;
		utf8_repair(&builder->repaired, text);
		text = buffer_get_text(&builder->repaired);
	}
	return blob_intern(&builder->strings, text);
}

struct stackpipe_value_type builder_intern_value_type(struct builder *builder, text_t type,
						      text_t unit)
{
	uint32_t type_id = builder_intern_string(builder, type);
	return (struct stackpipe_value_type){ type_id, builder_intern_string(builder, unit) };
}

void builder_end_core(struct builder *builder)
{
	builder->metadata.core_string_count = blob_set_get_count(&builder->strings);
}

/* The index after the key's last value, or 0 if the list lacks the key. */
static uint32_t find_key_end(const struct label_builder *list_builder, uint32_t key)
{
	uint32_t end = list_builder->count;
	while (end && list_builder->keys[end - 1] != key)
		end--;
	return end;
}

void label_builder_add(struct builder *builder, struct label_builder *list_builder,
		       uint32_t fixed_count, struct stackpipe_label label)
{
	uint32_t end = find_key_end(list_builder, label.key);
	if (end && end <= fixed_count)
		return;
	list_builder->too_many |= list_builder->count == STACKPIPE_MAX_LABELS;
	if (list_builder->too_many)
		return;
	uint32_t index = list_builder->count++;
	for (; end && index > end; index--) {
		list_builder->keys[index] = list_builder->keys[index - 1];
		list_builder->ids[index] = list_builder->ids[index - 1];
	}
	list_builder->keys[index] = label.key;
	list_builder->ids[index] = builder_intern_label(builder, label);
}

void label_builder_add_texts(struct builder *builder, struct label_builder *list_builder,
			     const struct stackpipe_text_label *labels, size_t count)
{
	for (size_t i = 0; i < count && !list_builder->too_many; i++) {
		struct stackpipe_label label = { .key = builder_intern_string(builder,
									      labels[i].key) };
		if (find_key_end(list_builder, label.key))
			continue;
		if (labels[i].kind == STACKPIPE_LABEL_NUMBER) {
			label.kind = STACKPIPE_LABEL_NUMBER;
			label.number = labels[i].number;
			label.unit = builder_intern_string(builder, labels[i].unit);
		} else {
			label.text = builder_intern_string(builder, labels[i].text);
		}
		label_builder_add(builder, list_builder, 0, label);
	}
}

uint32_t label_builder_finish(struct builder *builder, const struct label_builder *list_builder)
{
	/* From the last, so that following `parent` gives the labels in order. */
	uint32_t list = 0;
	for (uint32_t i = list_builder->count; i--;)
		list = chain_intern(&builder->label_lists, list, list_builder->ids[i]);
	return list;
}
