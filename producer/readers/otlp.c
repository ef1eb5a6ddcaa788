/*
 * OTLP profiles. All of a file's Profiles become one, with a column for each sample type. What its
 * resources do not have in common becomes labels.
 */
#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>

#include "producer/readers/input_format.h"
#include "producer/readers/otlp_headers.h"
#include "profile/tables.h"
#include "shm/raw.h"

struct sample_key {
	uint64_t stack, time;
	uint64_t labels; /* in `label_sets`, plus one so that no key is the zero row */
};

/* One value of one sample. */
struct cell {
	uint32_t sample;
	struct otlp_column column;
	int64_t value;
};

struct otlp {
	struct reader *reader;
	struct otlp_dictionary dictionary;
	struct label_list common_labels,
		resource_labels; /* of all resources; of only the current one */
	struct otlp_headers headers;

	struct blob_set label_sets; /* ids are the writer's */
	struct row_set samples;	    /* struct sample_key */
	VECTOR(struct cell) cells;

	/* Scratch */
	varint_vector indices, values, times;
	u32_vector stack;
};

static void read_resource(struct otlp *otlp, text_t resource_profiles, struct label_list *labels)
{
	labels->count = 0;
	FOR_EACH_FIELD(field, otlp->reader, resource_profiles) {
		FOR_EACH_FIELD(member, otlp->reader,
			       field.number == OTLP_RESOURCE ? field.bytes : TEXT("")) {
			if (member.number == OTLP_RESOURCE_ATTRIBUTES)
				label_list_add(
					otlp->reader, labels,
					otlp_read_key_value(&otlp->dictionary, member.bytes).label);
		}
	}
}

/* Keeps the labels of `list` that `other` has, or those that it lacks. */
static void filter_labels(struct label_list *list, const struct label_list *other, bool keep_shared)
{
	size_t kept_count = 0;
	for (size_t i = 0; i < list->count; i++) {
		bool is_shared = false;
		for (size_t k = 0; k < other->count; k++)
			is_shared |= memcmp(&list->items[i], &other->items[k],
					    sizeof(*list->items)) == 0;
		if (is_shared == keep_shared)
			list->items[kept_count++] = list->items[i];
	}
	list->count = kept_count;
}

/* A sample's own attribute takes precedence over its link and its resource. */
static void add_default_label(struct otlp *otlp, struct label_list *labels,
			      struct stackpipe_label label)
{
	for (size_t i = 0; i < labels->count; i++) {
		if (labels->items[i].key == label.key)
			return;
	}
	label_list_add(otlp->reader, labels, label);
}

static void add_link(struct otlp *otlp, text_t link, struct label_list *labels)
{
	FOR_EACH_FIELD(field, otlp->reader, link) {
		char digits[2 * STACKPIPE_ID_SIZE + 1];
		if (field.number > OTLP_LINK_SPAN || field.bytes.size > STACKPIPE_ID_SIZE ||
		    is_all_zero(field.bytes.data, field.bytes.size))
			continue;
		hex_encode(digits, field.bytes.data, field.bytes.size);
		struct stackpipe_label label = { reader_intern(
			otlp->reader,
			text_from_string(field.number == OTLP_LINK_TRACE ? "trace_id"
									 : "span_id")) };
		label.text = reader_intern(otlp->reader, text_from_string(digits));
		add_default_label(otlp, labels, label);
	}
}

static void add_member_labels(struct otlp *otlp, struct label_list *labels)
{
	struct reader *reader = otlp->reader;
	const struct otlp_member *member = &otlp->headers.member;
	char digits[2 * STACKPIPE_ID_SIZE + 3 * NUMBER_TEXT_SIZE];
	hex_encode(digits, member->id, STACKPIPE_ID_SIZE);
	snprintf(digits + strlen(digits), (size_t)3 * NUMBER_TEXT_SIZE, " %" PRIu64 " %u %" PRId64,
		 member->duration, is_all_zero(member->id, STACKPIPE_ID_SIZE) ? member->index : 0,
		 member->period);
	struct stackpipe_label id = { reader_intern(reader, TEXT(LABEL_MEMBER_ID)) };
	id.text = reader_intern(reader, text_from_string(digits));
	label_list_add(reader, labels, id);
	label_list_add(
		reader, labels,
		(struct stackpipe_label){ .key = reader_intern(reader, TEXT(LABEL_MEMBER_TIME)),
					  .kind = STACKPIPE_LABEL_NUMBER,
					  .number = otlp->headers.member.end });
}

static uint32_t intern_sample_labels(struct otlp *otlp, text_t message, uint64_t link)
{
	struct label_list labels;
	labels.count = 0;
	VECTOR_FOR_EACH(index, &otlp->indices) {
		/* Before version 1.10 this field held the values. */
		if (!*index || *index >= vector_get_count(&otlp->dictionary.attributes) ||
		    (vector_is_empty(&otlp->values) &&
		     otlp_get_attribute(&otlp->dictionary, *index, message.data)->is_used_by_code))
			report_old_layout(otlp->reader, message);
		otlp_add_labels(&otlp->dictionary, &labels,
				otlp_get_attribute(&otlp->dictionary, *index, message.data));
	}
	add_link(otlp, otlp_get_entry(&otlp->dictionary, OTLP_LINKS, link, message.data), &labels);
	for (size_t i = 0; i < otlp->resource_labels.count; i++)
		add_default_label(otlp, &labels, otlp->resource_labels.items[i]);
	if (otlp->headers.member_count > 1)
		add_member_labels(otlp, &labels);

	uint32_t count = blob_set_get_count(&otlp->label_sets);
	uint32_t id =
		blob_intern(&otlp->label_sets,
			    (text_t){ (char *)labels.items, labels.count * sizeof(*labels.items) });
	if (id == count)
		stackpipe_add_labels(otlp->reader->writer, labels.items, labels.count);
	return id;
}

/* The singular fields of a Sample, and how its repeated fields were encoded. */
struct sample_fields {
	uint64_t stack, link;
	bool has_packed_link, has_unpacked_value, has_packed_field;
};

/* The repeated fields, which may be packed or not, go to the scratch vectors. */
static struct sample_fields read_sample_fields(struct otlp *otlp, text_t message)
{
	struct sample_fields fields = {};
	vector_truncate(&otlp->indices, 0);
	vector_truncate(&otlp->values, 0);
	vector_truncate(&otlp->times, 0);
	FOR_EACH_FIELD(field, otlp->reader, message) {
		bool is_packed = field.type == WIRE_BYTES;
		fields.has_packed_field |= is_packed;
		if (field.number == OTLP_SAMPLE_STACK) {
			fields.stack = field.value;
		} else if (field.number == OTLP_SAMPLE_VALUES) {
			fields.has_unpacked_value |= !is_packed;
			append_varints(otlp->reader, &otlp->values, &field);
		} else if (field.number == OTLP_SAMPLE_ATTRIBUTES) {
			append_varints(otlp->reader, &otlp->indices, &field);
		} else if (field.number == OTLP_SAMPLE_LINK) {
			fields.link = field.value;
			fields.has_packed_link |= is_packed;
		} else if (field.number == OTLP_SAMPLE_TIMESTAMPS && !is_packed) {
			vector_push(&otlp->times, field.value);
		} else if (field.number == OTLP_SAMPLE_TIMESTAMPS) {
			if (field.bytes.size % sizeof(uint64_t))
				protobuf_set_error(otlp->reader, field.bytes.data,
						   "a timestamp is truncated");
			else
				buffer_append_text(&otlp->times.bytes, field.bytes);
		}
	}
	return fields;
}

/*
 * Before version 1.10, fields 2, 3 and 4 were the values, the attributes and the link. A single
 * unpacked field 4 is taken for that link only if it could index the link table, and the writer
 * packed another field.
 */
static bool has_old_layout(const struct otlp *otlp, const struct sample_fields *fields)
{
	uint32_t value_count = vector_get_count(&otlp->values);
	if (fields->has_packed_link || (!value_count && vector_is_empty(&otlp->times)))
		return true;
	return fields->has_unpacked_value && fields->has_packed_field && !fields->link &&
	       value_count == 1 && otlp->values.items[0] &&
	       otlp->values.items[0] < vector_get_count(&otlp->dictionary.entries[OTLP_LINKS]);
}

static void read_sample(struct otlp *otlp, text_t message, struct otlp_column column)
{
	struct sample_fields fields = read_sample_fields(otlp, message);
	uint32_t value_count = vector_get_count(&otlp->values),
		 time_count = vector_get_count(&otlp->times);
	if (has_old_layout(otlp, &fields))
		report_old_layout(otlp->reader, message);
	if (value_count && time_count && value_count != time_count)
		protobuf_set_error(otlp->reader, message.data,
				   "a sample has %u values but %u timestamps", value_count,
				   time_count);
	otlp_get_entry(&otlp->dictionary, OTLP_STACKS, fields.stack, message.data);
	struct sample_key key = { fields.stack,
				  .labels = intern_sample_labels(otlp, message, fields.link) + 1 };

	for (uint32_t i = 0; i < MAX(value_count, time_count) && !otlp->reader->result.error.code;
	     i++) {
		key.time = time_count ? otlp->times.items[i] : 0;
		vector_push(&otlp->cells,
			    (struct cell){ ROW_INTERN(&otlp->samples, &key), column,
					   value_count ? (int64_t)otlp->values.items[i] : 1 });
	}
}

static void read_profile_message(struct otlp *otlp, text_t message)
{
	struct otlp_column column;
	if (!otlp_read_header(&otlp->headers, message, &column))
		return;
	FOR_EACH_FIELD(field, otlp->reader, message) {
		if (field.number == OTLP_PROFILE_SAMPLE)
			read_sample(otlp, field.bytes, column);
	}
}

static void prescan_profile(struct otlp *otlp, text_t message)
{
	otlp_prescan_profile(&otlp->headers, message);
}

static void visit_scopes(struct otlp *otlp, text_t resource_profiles,
			 void (*on_scope)(struct otlp_headers *headers, text_t scope),
			 void (*on_profile)(struct otlp *otlp, text_t message))
{
	otlp->headers.is_new_resource = true;
	FOR_EACH_FIELD(field, otlp->reader, resource_profiles) {
		FOR_EACH_FIELD(member, otlp->reader,
			       field.number == OTLP_SCOPE_PROFILES ? field.bytes : TEXT("")) {
			if (member.number == OTLP_SCOPE)
				on_scope(&otlp->headers, member.bytes);
			else if (member.number == OTLP_PROFILES)
				on_profile(otlp, member.bytes);
		}
	}
}

static void read_resource_profiles(struct otlp *otlp, text_t message)
{
	read_resource(otlp, message, &otlp->resource_labels);
	filter_labels(&otlp->resource_labels, &otlp->common_labels, false);
	visit_scopes(otlp, message, otlp_read_scope, read_profile_message);
}

static void write_sample(struct otlp *otlp, const struct sample_key *key, const int64_t *values)
{
	struct reader *reader = otlp->reader;
	text_t stack =
		otlp_get_entry(&otlp->dictionary, OTLP_STACKS, key->stack, reader->input.data.data);
	vector_truncate(&otlp->indices, 0);
	vector_truncate(&otlp->stack, 0);
	FOR_EACH_FIELD(field, reader, stack) {
		if (field.number == OTLP_STACK_LOCATIONS)
			append_varints(reader, &otlp->indices, &field);
	}
	VECTOR_FOR_EACH(index, &otlp->indices) {
		uint32_t location =
			look_up_id(reader, &otlp->dictionary.locations, *index, stack.data);
		if (location)
			vector_push(&otlp->stack, location);
	}
	struct stackpipe_stack_sample sample = { vector_get_count(&otlp->stack),
						 (uint32_t)key->labels - 1, (int64_t)key->time };
	stackpipe_add_sample(reader->writer, &sample, otlp->stack.items, values);
}

static void write_samples(struct otlp *otlp)
{
	struct error *error = &otlp->reader->result.error;
	uint32_t type_indices[STACKPIPE_MAX_SAMPLE_TYPES] = {};
	size_t count = row_set_get_count(&otlp->samples), width = otlp->headers.type_count;
	otlp_write_headers(&otlp->headers, type_indices);
	int64_t *sums = (int64_t *)vector_reset_zeroed(&otlp->values, count * width);
	if (!sums || row_set_has_failed(&otlp->samples) || blob_set_has_failed(&otlp->label_sets) ||
	    blob_set_has_failed(&otlp->headers.seen_profiles)) {
		reader_set_no_memory(otlp->reader);
		return;
	}
	VECTOR_FOR_EACH(cell, &otlp->cells) {
		int64_t *sum = &sums[cell->sample * width + type_indices[cell->column.index]],
			value;
		if (ckd_mul(&value, cell->value, otlp_get_scale(&otlp->headers, cell->column)) ||
		    ckd_add(sum, *sum, value))
			error_record(error, EOVERFLOW, "a total does not fit in 64 bits");
	}
	for (size_t id = 1; id < count && !error->code; id++)
		write_sample(otlp, &ROW_SET_ROWS(&otlp->samples, struct sample_key)[id],
			     sums + id * width);
}

static void read_file(struct otlp *otlp, text_t file)
{
	struct reader *reader = otlp->reader;
	text_t dictionary = { file.data, 0 };
	FOR_EACH_FIELD(field, reader, file) {
		if (field.number == OTLP_DICTIONARY && dictionary.size)
			protobuf_set_error(reader, field.bytes.data,
					   "a second OTLP message follows the first");
		dictionary = field.number == OTLP_DICTIONARY ? field.bytes : dictionary;
	}
	otlp_dictionary_read(&otlp->dictionary, dictionary);
	const message_vector *stacks = &otlp->dictionary.entries[OTLP_STACKS];
	if (reader->result.error.code != -ENOMEM &&
	    (vector_is_empty(stacks) || stacks->items[0].size)) {
		error_clear(&reader->result.error);
		protobuf_set_error(
			reader, file.data,
			"the file has no stack table: it is truncated, not a profile, or an OTLP layout from before version 1.10");
	}

	size_t resource_count = 0;
	FOR_EACH_FIELD(field, reader, file) {
		if (field.number == OTLP_DICTIONARY)
			continue;
		visit_scopes(otlp, field.bytes, otlp_prescan_scope, prescan_profile);
		read_resource(otlp, field.bytes,
			      resource_count ? &otlp->resource_labels : &otlp->common_labels);
		if (resource_count++)
			filter_labels(&otlp->common_labels, &otlp->resource_labels, true);
	}
	stackpipe_add_resource(reader->writer, otlp->common_labels.items,
			       otlp->common_labels.count);
	FOR_EACH_FIELD(field, reader, file) {
		if (field.number != OTLP_DICTIONARY)
			read_resource_profiles(otlp, field.bytes);
	}
	write_samples(otlp);
}

static bool recognize_otlp(struct reader *reader, text_t)
{
	uint32_t fields = scan_top_level_fields(reader);
	return fields && !(fields & ~(FIELD_BIT(OTLP_RESOURCE_PROFILES, WIRE_BYTES) |
				      FIELD_BIT(OTLP_DICTIONARY, WIRE_BYTES)));
}

static int read_otlp(struct reader *reader)
{
	struct otlp otlp = { .reader = reader,
			     .dictionary.reader = reader,
			     .headers.dictionary = &otlp.dictionary };
	reader->info.kind = STACKPIPE_STACKS;
	if (blob_set_reset(&otlp.label_sets) && blob_set_reset(&otlp.headers.seen_profiles) &&
	    row_set_reset(&otlp.samples, sizeof(struct sample_key)))
		read_file(&otlp, buffer_get_text(&reader->input.data));
	else
		reader_set_no_memory(reader);

	otlp_dictionary_free(&otlp.dictionary);
	reader_free_blob_set(reader, &otlp.label_sets);
	reader_free_blob_set(reader, &otlp.headers.seen_profiles);
	reader_free_row_set(reader, &otlp.samples);
	reader_free_vector(reader, &otlp.cells);
	reader_free_vector(reader, &otlp.indices);
	reader_free_vector(reader, &otlp.values);
	reader_free_vector(reader, &otlp.times);
	reader_free_vector(reader, &otlp.stack);
	return reader->result.error.code;
}

const struct input_format otlp_format = {
	.name = "otlp",
	.description = "OTLP",
	.extensions = { ".otlp" },
	.allows_empty_file = true,
	.recognize = recognize_otlp,
	.is_binary = true,
	.read = read_otlp,
};
