#include "producer/readers/perf_events.h"

#include <stdio.h>

struct sample_type {
	uint32_t name; /* string id */
	bool has_period, is_selected;
	uint32_t column; /* among the selected types */
	uint64_t sample_count;
	sum_t total;
};

/* The indices of the sample types that an event contributes to. They are equal if there is one. */
struct event_types {
	uint32_t own, combined;
};

struct type_table {
	struct reader *reader;
	VECTOR(struct sample_type) types;
	struct row_set names; /* string ids; the id of a row is its type's index + 1 */
	VECTOR(struct event_types) by_event;
	struct buffer text; /* scratch */
};

int perf_events_init(struct perf_events *events, struct stack_table *table)
{
	*events = (struct perf_events){ table };
	return blob_set_reset(&events->names) ? 0
					      : error_set_no_memory(&table->reader->result.error);
}

void perf_events_free(struct perf_events *events)
{
	if (!events->table)
		return;
	reader_free_vector(events->table->reader, &events->list);
	reader_free_blob_set(events->table->reader, &events->names);
}

struct perf_event *perf_events_get(struct perf_events *events, text_t name)
{
	struct reader *reader = events->table->reader;
	uint32_t count = vector_get_count(&events->list);
	name = name.size ? name : TEXT("samples");
	if (count && text_equal(name, blob_set_get(&events->names, events->last_index + 1)))
		return &events->list.items[events->last_index];

	uint32_t id = blob_intern(&events->names, name);
	if (id > count)
		vector_push(&events->list,
			    (struct perf_event){ reader_intern(reader, name), count });
	if (!id || vector_has_failed(&events->list)) {
		reader_set_no_memory(reader);
		return nullptr;
	}
	events->last_index = id - 1;
	return &events->list.items[id - 1];
}

/*
 * A hybrid CPU has one PMU for each core type, such as cpu_core and cpu_atom, and perf records an
 * event on each. For "cpu_core/cycles/P" or "cpu_core/cycles:P/" this returns "cycles:P", the name
 * of the same event on other CPUs. It does so even if the program ran on only one core type, so
 * that such runs can be compared.
 */
static uint32_t get_combined_name(struct type_table *table, uint32_t event_name)
{
	text_t modifiers = reader_get_string(table->reader, event_name);
	text_t pmu = text_cut(&modifiers, '/'), name = text_cut(&modifiers, '/');
	bool is_core_pmu = text_starts_with(pmu, TEXT("cpu_")) ||
			   text_starts_with(pmu, TEXT("armv")) ||
			   text_starts_with(pmu, TEXT("apple_"));
	if (!is_core_pmu || !name.size)
		return event_name;
	table->text.size = 0;
	buffer_append_text(&table->text, name);
	if (modifiers.size && modifiers.data[0] != ':' && !text_contains(name, TEXT(":")))
		buffer_puts(&table->text, ":");
	buffer_append_text(&table->text, modifiers);
	return reader_intern(table->reader, buffer_get_text(&table->text));
}

/* Returns the index of the type `name`. */
static uint32_t add_to_type(struct type_table *table, uint32_t name, const struct perf_event *event)
{
	uint32_t id = ROW_INTERN(&table->names, &name);
	if (id > vector_get_count(&table->types))
		vector_push(&table->types, (struct sample_type){ name });
	if (!id || vector_has_failed(&table->types)) {
		reader_set_no_memory(table->reader);
		return 0;
	}
	struct sample_type *type = &table->types.items[id - 1];
	type->has_period |= event->has_period;
	type->sample_count += event->sample_count;
	type->total += event->total;
	return id - 1;
}

static bool is_required(const struct reader *reader, const struct sample_type *type)
{
	return reader->required_sample_type &&
	       text_equal(reader_get_string(reader, type->name),
			  text_from_string(reader->required_sample_type));
}

/* Selects the required type and then the largest ones. Returns the index of the default type. */
static uint32_t select_types(struct type_table *table)
{
	struct sample_type *first_selected = nullptr;
	for (int count = 0; count < STACKPIPE_MAX_SAMPLE_TYPES; count++) {
		struct sample_type *best = nullptr;
		VECTOR_FOR_EACH(type, &table->types) {
			if (type->is_selected)
				continue;
			bool is_type_required = is_required(table->reader, type);
			if (!best || type->total > best->total || is_type_required)
				best = type;
			if (is_type_required)
				break;
		}
		if (!best)
			break;
		best->is_selected = true;
		first_selected = first_selected ? first_selected : best;
	}
	return !first_selected || table->types.items->is_selected
		       ? 0
		       : (uint32_t)(first_selected - table->types.items);
}

static void report_omitted_types(struct type_table *table)
{
	struct reader *reader = table->reader;
	struct buffer *names = &table->text;
	uint32_t unlisted_count = 0;
	names->size = 0;
	VECTOR_FOR_EACH(type, &table->types) {
		text_t name = reader_get_string(reader, type->name);
		if (type->is_selected)
			continue;
		if (names->size + name.size < sizeof(reader->result.warning) * 5 / 8)
			buffer_printf(names, "%s%.*s", names->size ? ", " : "", TEXT_ARGS(name));
		else
			unlisted_count++;
	}
	if (unlisted_count)
		buffer_printf(names, " and %u more", unlisted_count);
	uint32_t count = vector_get_count(&table->types);
	snprintf(
		reader->result.warning, sizeof(reader->result.warning),
		"left out the smallest %u of %u events, over the limit of %d (--sample-type reads any one): %.*s",
		count - STACKPIPE_MAX_SAMPLE_TYPES, count, STACKPIPE_MAX_SAMPLE_TYPES,
		(int)names->size, buffer_get_text(names).data);
}

static struct stackpipe_value_type get_value_type(struct reader *reader,
						  const struct sample_type *type)
{
	text_t name = reader_get_string(reader, type->name);
	bool is_time = type->has_period && (text_starts_with(name, TEXT("cpu-clock")) ||
					    text_starts_with(name, TEXT("task-clock")));
	return (struct stackpipe_value_type){
		type->name, reader_intern(reader, is_time ? TEXT("nanoseconds") : TEXT("count"))
	};
}

/* Returns the number of types written. */
static uint32_t write_types(struct type_table *table)
{
	struct reader *reader = table->reader;
	const struct sample_type *default_type = &table->types.items[select_types(table)];
	reader->info.default_sample_type = default_type->name;
	reader->info.period_type = get_value_type(reader, default_type);
	/* The mean period gives the number of samples in a total, and so its sampling error. */
	if (default_type->has_period && default_type->sample_count)
		reader->info.interval = (int64_t)(default_type->total / default_type->sample_count);

	uint32_t count = 0;
	VECTOR_FOR_EACH(type, &table->types) {
		if (!type->is_selected)
			continue;
		type->column = count++;
		reader_add_sample_type(reader, type->name, get_value_type(reader, type).unit);
	}
	if (count < vector_get_count(&table->types))
		report_omitted_types(table);
	return count;
}

static uint32_t get_type_mask(const struct type_table *table, uint32_t index)
{
	const struct sample_type *type = &table->types.items[index];
	return (uint32_t)type->is_selected << type->column;
}

uint32_t perf_events_write_types(struct perf_events *events, u32_vector *masks)
{
	struct reader *reader = events->table->reader;
	if (vector_is_empty(&events->list)) {
		reader_add_sample_type(reader, 0, 0);
		return 0;
	}
	struct type_table table = { reader };
	if (!row_set_reset(&table.names, sizeof(uint32_t)))
		reader_set_no_memory(reader);
	VECTOR_FOR_EACH(event, &events->list) {
		if (reader->result.error.code)
			break;
		uint32_t combined_name = get_combined_name(&table, event->name);
		struct event_types types = { .combined =
						     add_to_type(&table, combined_name, event) };
		types.own = combined_name == event->name ? types.combined
							 : add_to_type(&table, event->name, event);
		vector_push(&table.by_event, types);
	}
	uint32_t type_count = 0;
	if (!reader->result.error.code && !vector_has_failed(&table.by_event)) {
		type_count = write_types(&table);
		VECTOR_FOR_EACH(types, &table.by_event)
			vector_push(masks, get_type_mask(&table, types->own) |
						   get_type_mask(&table, types->combined));
	}
	reader_free_vector(reader, &table.types);
	reader_free_row_set(reader, &table.names);
	reader_free_vector(reader, &table.by_event);
	reader_free_buffer(reader, &table.text);
	return vector_has_failed(masks) ? 0 : type_count;
}

void perf_events_write(struct perf_events *events)
{
	u32_vector masks = {};
	uint32_t type_count = perf_events_write_types(events, &masks);
	if (type_count)
		stack_table_write(events->table, masks.items, type_count, 1);
	reader_free_vector(events->table->reader, &masks);
}
