#include "producer/perf/records.h"

#include <stdckdint.h>
#include <stdlib.h>

text_t fields_take_array(struct field_reader *fields, uint64_t count, size_t size)
{
	text_t array = { fields->rest.data };
	if (ckd_mul(&array.size, count, size) || array.size > fields->rest.size) {
		fields->is_truncated = true;
		array.size = fields->rest.size = 0;
	}
	fields->rest = text_skip(fields->rest, array.size);
	return array;
}

static uint64_t take_integer(struct field_reader *fields, size_t size)
{
	uint64_t value = 0;
	text_t bytes = fields_take_array(fields, 1, size);
	if (bytes.size)
		memcpy(&value, bytes.data, size);
	return value;
}

uint64_t fields_take_u64(struct field_reader *fields)
{
	return take_integer(fields, sizeof(uint64_t));
}

uint32_t fields_take_u32(struct field_reader *fields)
{
	return (uint32_t)take_integer(fields, sizeof(uint32_t));
}

text_t fields_peek_string(const struct field_reader *fields)
{
	return (text_t){ fields->rest.data, strnlen(fields->rest.data, fields->rest.size) };
}

static uint64_t count_bits(uint64_t bits)
{
	return (uint64_t)__builtin_popcountll(bits);
}

struct perf_record perf_record_from_bytes(const char *bytes)
{
	struct perf_event_header header;
	memcpy(&header, bytes, sizeof(header));
	return (struct perf_record){ header.type,
				     header.misc,
				     { bytes + sizeof(header), header.size - sizeof(header) } };
}

uint64_t perf_record_get_time(const struct perf_record *record, const struct perf_event_attr *event)
{
	uint64_t type = event->sample_type;
	uint64_t index =
		count_bits(type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	if (!(type & PERF_SAMPLE_TIME) || (!is_sample && !event->sample_id_all))
		return 0;
	/* Other records end with these fields. */
	if (!is_sample)
		index = record->body.size / 8 -
			count_bits(type &
				   (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
				    PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
	struct field_reader fields = { record->body };
	fields_take_array(&fields, index, 8);
	return fields_take_u64(&fields);
}

static void skip_counter_values(struct field_reader *fields, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? fields_take_u64(fields) : 1;
	fields_take_array(fields, count,
			  8 + 8 * count_bits(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
	fields_take_array(fields,
			  count_bits(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
					       PERF_FORMAT_TOTAL_TIME_RUNNING)),
			  8);
}

static void parse_user_state(struct perf_sample *sample, struct field_reader *fields,
			     const struct perf_event_attr *event)
{
	uint64_t abi = event->sample_type & PERF_SAMPLE_REGS_USER ? fields_take_u64(fields) : 0;
	if (abi)
		sample->registers =
			fields_take_array(fields, count_bits(event->sample_regs_user), 8);
	if (abi == PERF_SAMPLE_REGS_ABI_64)
		sample->register_mask = event->sample_regs_user;
	uint64_t size = event->sample_type & PERF_SAMPLE_STACK_USER ? fields_take_u64(fields) : 0;
	sample->stack = fields_take_array(fields, MIN(size, fields->rest.size), 1);
	if (size && fields->rest.size) {
		uint64_t used_size = fields_take_u64(fields);
		sample->stack.size = MIN(sample->stack.size, used_size);
	}
}

bool perf_sample_parse(struct perf_sample *sample, const struct perf_record *record,
		       const struct perf_event_attr *event)
{
	uint64_t type = event->sample_type;
	struct field_reader fields = { record->body };
	*sample = (struct perf_sample){ .period = event->freq ? 1 : event->sample_period };
	sample->is_in_kernel =
		(record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	fields_take_array(&fields, count_bits(type & PERF_SAMPLE_IDENTIFIER), 8);
	if (type & PERF_SAMPLE_IP)
		sample->address = fields_take_u64(&fields);
	if (type & PERF_SAMPLE_TID) {
		sample->pid = fields_take_u32(&fields);
		sample->tid = fields_take_u32(&fields);
	}
	if (type & PERF_SAMPLE_TIME)
		sample->time = fields_take_u64(&fields);
	fields_take_array(&fields,
			  count_bits(type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
					     PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)),
			  8);
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = fields_take_u64(&fields);
	if (type & PERF_SAMPLE_READ)
		skip_counter_values(&fields, event->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		sample->call_chain = fields_take_array(&fields, fields_take_u64(&fields), 8);
	if (type & PERF_SAMPLE_RAW)
		fields_take_array(&fields, fields_take_u32(&fields), 1);
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		uint64_t count = fields_take_u64(&fields);
		fields_take_array(
			&fields,
			count_bits(event->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX), 8);
		fields_take_array(&fields, count, sizeof(struct perf_branch_entry));
	}
	parse_user_state(sample, &fields, event);
	return !fields.is_truncated;
}

static int compare_positions(const void *a, const void *b)
{
	const struct record_position *left = a, *right = b;
	if (left->time != right->time)
		return left->time < right->time ? -1 : 1;
	return left->offset < right->offset ? -1 : 1;
}

void record_positions_sort(record_position_vector *positions)
{
	if (!vector_is_empty(positions))
		qsort(positions->items, vector_get_count(positions), sizeof(*positions->items),
		      compare_positions);
}
