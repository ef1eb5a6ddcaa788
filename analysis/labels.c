/* `stackpipe labels`: the keys of labels and resource attributes, and each value's share. */
#include "analysis/labels.h"

#include <stdlib.h>

#include "analysis/loader.h"
#include "analysis/report.h"

static constexpr size_t DEFAULT_VALUE_COUNT = 10;

struct label_row {
	text_t key, value;
	int64_t total;
	int64_t key_total; /* of the samples that have the key */
};

struct label_table {
	struct run run; /* without a tree */
	struct label_row *rows;
	size_t row_count;
	struct blob_set values;
	struct row_set pairs; /* struct stackpipe_link: a key's string, and an id in `values` */
};

static int compare_rows(const void *left, const void *right)
{
	const struct label_row *a = left, *b = right;
	int order = strcmp(a->key.data, b->key.data);
	if (order)
		return order;
	if (a->total != b->total)
		return llabs(a->total) > llabs(b->total) ? -1 : 1;
	return strcmp(a->value.data, b->value.data);
}

/* A number and a text that are written alike are one row, as they are one value to --filter. */
static void assign_rows(struct label_table *table, const struct stackpipe_profile *profile,
			uint32_t *row_of_label)
{
	for (uint32_t id = 1; id < profile->label_count; id++) {
		char digits[NUMBER_TEXT_SIZE];
		const struct stackpipe_label *label = &profile->labels[id];
		row_of_label[id] = chain_intern(
			&table->pairs, label->key,
			blob_intern(&table->values, label_format_value(profile, label, digits)));
	}
}

static void sum_samples(struct label_table *table, const struct stackpipe_profile *profile,
			const uint32_t *row_of_label, int64_t *key_totals)
{
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		int64_t value =
			stackpipe_values(profile, i)[profile->metadata->default_sample_type];
		uint32_t previous_key = 0;
		FOR_EACH_LABEL(label, profile, profile->samples[i].labels) {
			table->rows[row_of_label[label - profile->labels]].total += value;
			key_totals[label->key] += label->key == previous_key ? 0 : value;
			previous_key = label->key;
		}
	}
}

static int build_table(struct label_table *table, const struct stackpipe_profile *profile)
{
	struct arena *arena = &table->run.tree.arena;
	run_describe_type(&table->run, profile, profile->metadata->default_sample_type);
	uint32_t *row_of_label = ARENA_NEW(arena, uint32_t, profile->label_count);
	int64_t *key_totals = ARENA_NEW(arena, int64_t, profile->string_count);
	table->rows = ARENA_NEW(arena, struct label_row, profile->label_count);
	if (arena->failed || !blob_set_reset(&table->values) || !chain_set_reset(&table->pairs))
		return -ENOMEM;
	assign_rows(table, profile, row_of_label);
	if (blob_set_has_failed(&table->values) || row_set_has_failed(&table->pairs))
		return -ENOMEM;
	sum_samples(table, profile, row_of_label, key_totals);

	for (uint32_t id = 1; id < row_set_get_count(&table->pairs); id++) {
		struct stackpipe_link pair = ROW_SET_ROWS(&table->pairs, struct stackpipe_link)[id];
		if (table->rows[id].total)
			table->rows[table->row_count++] =
				(struct label_row){ profile_get_text(profile, pair.parent),
						    blob_set_get(&table->values, pair.item),
						    table->rows[id].total,
						    key_totals[pair.parent] };
	}
	qsort(table->rows, table->row_count, sizeof(*table->rows), compare_rows);
	return 0;
}

/* The number of rows, from `first` on, that have its key. */
static size_t count_values(const struct label_table *table, const struct label_row *first)
{
	const struct label_row *end = first;
	while (end < table->rows + table->row_count && end->key.data == first->key.data)
		end++;
	return (size_t)(end - first);
}

static void write_text(struct buffer *out, const struct label_table *table,
		       const struct options *options)
{
	report_append_total(out, &table->run, append_printable);
	buffer_puts(out, table->row_count ? "\n" : "\nThe samples have no labels.\n");
	for (size_t start = 0, count; start < table->row_count; start += count) {
		const struct label_row *rows = table->rows + start;
		count = count_values(table, rows);
		size_t shown_count = report_limit_rows(options, count, DEFAULT_VALUE_COUNT);
		buffer_puts(out, "\n");
		report_append_share(out, &table->run, rows->key_total);
		buffer_puts(out, " ");
		append_printable(out, rows->key);
		for (size_t i = 0; i < shown_count; i++) {
			buffer_puts(out, "\n");
			report_append_share(out, &table->run, rows[i].total);
			buffer_puts(out, "   ");
			append_printable(out, rows[i].value);
		}
		if (shown_count < count)
			buffer_printf(out, "\n%*s   and %zu more", REPORT_SHARE_WIDTH, "",
				      count - shown_count);
		buffer_puts(out, "\n");
	}
}

static void write_json(struct buffer *out, const struct label_table *table,
		       const struct options *options)
{
	struct json_writer writer = report_begin_json(out, &table->run, "labels");
	for (size_t start = 0, count; start < table->row_count; start += count) {
		const struct label_row *rows = table->rows + start;
		count = count_values(table, rows);
		json_break_line(&writer);
		json_begin_object(&writer, nullptr);
		json_write_text(&writer, "key", rows->key);
		json_write_integer(&writer, "total", rows->key_total);
		json_begin_array(&writer, "values");
		for (size_t i = 0; i < report_limit_rows(options, count, count); i++) {
			json_begin_object(&writer, nullptr);
			json_write_text(&writer, "value", rows[i].value);
			json_write_integer(&writer, "total", rows[i].total);
			json_end_object(&writer);
		}
		json_end_array(&writer);
		json_end_object(&writer);
	}
	report_end_json(&writer);
}

static int write_labels(struct buffer *out, const struct stackpipe_profile *profile,
			const struct options *options, struct error *error)
{
	struct label_table table = {};
	int err = build_table(&table, profile);
	if (!err)
		(options->json ? write_json : write_text)(out, &table, options);
	blob_set_free(&table.values);
	row_set_free(&table.pairs);
	run_free(&table.run);
	return err ? error_set_no_memory(error) : 0;
}

int labels_run(const struct options *options)
{
	struct options effective_options = *options;
	effective_options.selection.copied_attributes = COPY_ALL_ATTRIBUTES;
	effective_options.selection.drops_stacks = true;
	return report_on_profile(&effective_options, write_labels);
}
