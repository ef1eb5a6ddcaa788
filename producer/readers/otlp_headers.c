#include "producer/readers/otlp_headers.h"

#include <stdckdint.h>

#include "profile/units.h"

struct header {
	struct stackpipe_value_type type, period_type;
	int64_t start, period;
	uint64_t duration;
	uint8_t id[STACKPIPE_ID_SIZE];
};

void otlp_prescan_scope(struct otlp_headers *headers, text_t scope)
{
	headers->is_own_scope = false;
	FOR_EACH_FIELD(field, headers->dictionary->reader, scope)
		headers->is_own_scope |=
			field.number == OTLP_SCOPE_NAME && TEXT_IS(field.bytes, OTLP_OWN_SCOPE);
}

void otlp_read_scope(struct otlp_headers *headers, text_t scope)
{
	otlp_prescan_scope(headers, scope);
	struct otlp_dictionary *dictionary = headers->dictionary;
	headers->scope_type_count = headers->scope_profile_count = 0;
	FOR_EACH_FIELD(field, dictionary->reader, scope) {
		if (field.number != OTLP_SCOPE_ATTRIBUTES)
			continue;
		struct otlp_attribute attribute = otlp_read_key_value(dictionary, field.bytes);
		if (otlp_attribute_has_key(dictionary, &attribute, OTLP_KEY_DEFAULT_TYPE))
			dictionary->reader->info.default_sample_type = attribute.label.text;
		if (!otlp_attribute_has_key(dictionary, &attribute, OTLP_KEY_TYPE_ORDER))
			continue;
		headers->type_order =
			headers->profile_count ? headers->type_order : attribute.array;
		FOR_EACH_FIELD(item, dictionary->reader, attribute.array)
			headers->scope_type_count++;
	}
}

static void read_attributes(struct otlp_dictionary *dictionary, const struct field *field)
{
	struct reader *reader = dictionary->reader;
	vector_truncate(&dictionary->indices, 0);
	append_varints(reader, &dictionary->indices, field);
	VECTOR_FOR_EACH(index, &dictionary->indices) {
		struct otlp_attribute *attribute =
			otlp_get_attribute(dictionary, *index, field->bytes.data);
		if (otlp_attribute_has_key(dictionary, attribute, OTLP_KEY_DROP_FRAMES))
			reader->info.drop_frames = attribute->label.text;
		else if (otlp_attribute_has_key(dictionary, attribute, OTLP_KEY_KEEP_FRAMES))
			reader->info.keep_frames = attribute->label.text;
		else if (otlp_attribute_has_key(dictionary, attribute, OTLP_KEY_DOC_URL))
			reader->info.doc_url = attribute->label.text;
		else if (otlp_attribute_has_key(dictionary, attribute, OTLP_KEY_COMMENT) &&
			 !attribute->is_used_by_profile)
			FOR_EACH_FIELD(item, reader, attribute->array)
				stackpipe_add_comment(
					reader->writer,
					otlp_read_value(&dictionary->values, item.bytes).text);
		attribute->is_used_by_profile = true;
	}
}

static void copy_profile_id(uint8_t *id, const struct field *field)
{
	if (field->number == OTLP_PROFILE_ID && field->bytes.size == STACKPIPE_ID_SIZE)
		memcpy(id, field->bytes.data, STACKPIPE_ID_SIZE);
}

static struct header read_fields(struct otlp_dictionary *dictionary, text_t profile)
{
	struct header header = {};
	FOR_EACH_FIELD(field, dictionary->reader, profile) {
		if (field.number == OTLP_PROFILE_TIME && field.type != WIRE_FIXED64)
			report_old_layout(dictionary->reader, profile);
		else if (field.number == OTLP_PROFILE_SAMPLE_TYPE)
			header.type = read_value_type(dictionary->reader,
						      &dictionary->values.strings, field.bytes);
		else if (field.number == OTLP_PROFILE_PERIOD_TYPE)
			header.period_type = read_value_type(
				dictionary->reader, &dictionary->values.strings, field.bytes);
		else if (field.number == OTLP_PROFILE_TIME || field.number == OTLP_PROFILE_PERIOD)
			*(field.number == OTLP_PROFILE_TIME ? &header.start : &header.period) =
				MAX((int64_t)field.value, 0);
		else if (field.number == OTLP_PROFILE_DURATION)
			header.duration = field.value;
		else if (field.number == OTLP_PROFILE_ATTRIBUTES)
			read_attributes(dictionary, &field);
		else
			copy_profile_id(header.id, &field);
	}
	return header;
}

static int64_t get_unit_ratio(const struct otlp_headers *headers, uint32_t source_unit,
			      uint32_t target_unit)
{
	const struct blob_set *strings = &headers->dictionary->reader->strings;
	return source_unit == target_unit ? 1
					  : unit_get_ratio(blob_set_get(strings, source_unit),
							   blob_set_get(strings, target_unit));
}

int64_t otlp_get_scale(const struct otlp_headers *headers, struct otlp_column column)
{
	return get_unit_ratio(headers, column.unit, headers->types[column.index].unit);
}

/* Returns whether `type` fits `column`. As in a merge, the column takes the smaller unit. */
static bool merge_into_column(struct otlp_headers *headers, uint32_t column,
			      struct stackpipe_value_type type)
{
	struct stackpipe_value_type *existing = &headers->types[column];
	if (existing->type == type.type && get_unit_ratio(headers, existing->unit, type.unit) > 1)
		existing->unit = type.unit;
	return existing->type == type.type && get_unit_ratio(headers, type.unit, existing->unit);
}

static uint32_t find_or_add_column(struct otlp_headers *headers, struct stackpipe_value_type type)
{
	/* In a scope that came from pprof each Profile is a column, even if two have one name. */
	uint32_t scope_column = headers->scope_type_count
					? headers->scope_profile_count++ % headers->scope_type_count
					: UINT32_MAX;
	if (scope_column < headers->type_count && merge_into_column(headers, scope_column, type))
		return scope_column;
	for (uint32_t column = 0;
	     scope_column != headers->profile_count && column < headers->type_count; column++) {
		if (merge_into_column(headers, column, type))
			return column;
	}
	if (headers->type_count == STACKPIPE_MAX_SAMPLE_TYPES) {
		error_record(&headers->dictionary->reader->result.error, E2BIG,
			     "the file has more sample types than the limit of %d",
			     STACKPIPE_MAX_SAMPLE_TYPES);
		return 0;
	}
	headers->types[headers->type_count] = type;
	return headers->type_count++;
}

/*
 * The Profiles of one profile have one id or, as ours do, count up in its last byte. Without an id,
 * they have one resource and one start time.
 */
static bool begins_member(struct otlp_headers *headers, struct otlp_member *member,
			  const uint8_t *id, int64_t start)
{
	const size_t last = STACKPIPE_ID_SIZE - 1;
	uint8_t counter = id[last] ^ member->id[last];
	bool is_same = member->profile_count && memcmp(id, member->id, last) == 0 &&
		       (!counter || (headers->is_own_scope && counter == member->profile_count));
	if (is_all_zero(id, STACKPIPE_ID_SIZE))
		is_same &= !headers->is_new_resource && start == member->start;
	headers->is_new_resource = false;
	if (!is_same) {
		*member = (struct otlp_member){ .index = member->index + 1, .start = start };
		memcpy(member->id, id, STACKPIPE_ID_SIZE);
	}
	member->profile_count++;
	return !is_same;
}

void otlp_prescan_profile(struct otlp_headers *headers, text_t profile)
{
	uint8_t ids[2][STACKPIPE_ID_SIZE] = {}, *file_id = headers->dictionary->reader->info.id;
	int64_t start = 0;
	FOR_EACH_FIELD(field, headers->dictionary->reader, profile) {
		copy_profile_id(ids[0], &field);
		start = field.number == OTLP_PROFILE_TIME ? MAX((int64_t)field.value, 0) : start;
	}
	if (!begins_member(headers, &headers->prescan_member, ids[0], start))
		return;
	/* A file of several members gets its own id, so it is not a duplicate of its first one. */
	memcpy(ids[1], file_id, STACKPIPE_ID_SIZE);
	XXH128_hash_t hash = XXH3_128bits(ids, sizeof(ids));
	if (!headers->member_count++ || is_all_zero(ids[0], STACKPIPE_ID_SIZE))
		memcpy(file_id, ids[0], STACKPIPE_ID_SIZE);
	else if (!is_all_zero(file_id, STACKPIPE_ID_SIZE))
		memcpy(file_id, &hash, STACKPIPE_ID_SIZE);
}

static bool is_duplicate(struct otlp_headers *headers, const uint8_t *id, uint32_t column)
{
	uint8_t key[STACKPIPE_ID_SIZE + 1] = { [STACKPIPE_ID_SIZE] = (uint8_t)column };
	memcpy(key, id, STACKPIPE_ID_SIZE);
	uint32_t count = blob_set_get_count(&headers->seen_profiles);
	return blob_intern(&headers->seen_profiles, (text_t){ (char *)key, sizeof(key) }) < count &&
	       !is_all_zero(id, STACKPIPE_ID_SIZE);
}

bool otlp_read_header(struct otlp_headers *headers, text_t profile, struct otlp_column *column)
{
	struct stackpipe_info *info = &headers->dictionary->reader->info;
	struct header header = read_fields(headers->dictionary, profile);
	*column =
		(struct otlp_column){ find_or_add_column(headers, header.type), header.type.unit };
	bool is_first = begins_member(headers, &headers->member, header.id, header.start);
	if (is_duplicate(headers, header.id, column->index))
		return false;

	if (!headers->profile_count++)
		info->period_type = header.period_type;
	if (memcmp(&info->period_type, &header.period_type, sizeof(header.period_type)) != 0)
		header.period = 0;
	info->interval = MAX(info->interval, header.period);
	if (header.start && (!headers->start || header.start < headers->start))
		headers->start = header.start;
	int64_t end;
	if (ckd_add(&end, header.start, header.duration))
		end = 0;
	headers->end = MAX(headers->end, end);
	if (is_first) {
		headers->member.end = end;
		headers->member.period = header.period;
		headers->member.duration = end ? header.duration : 0;
	}
	return true;
}

/* If the file records the order that the types had in pprof, they are written in that order. */
void otlp_write_headers(struct otlp_headers *headers, uint32_t *type_indices)
{
	struct reader *reader = headers->dictionary->reader;
	uint64_t used_indices = 0;
	uint32_t count = 0;
	FOR_EACH_FIELD(item, reader, headers->type_order) {
		uint64_t type_index =
			(uint64_t)otlp_read_value(&headers->dictionary->values, item.bytes).number;
		if (count < headers->type_count && type_index < headers->type_count) {
			type_indices[count++] = (uint32_t)type_index;
			used_indices |= UINT64_C(1) << type_index;
		}
	}
	struct stackpipe_value_type ordered[STACKPIPE_MAX_SAMPLE_TYPES] = {};
	for (uint32_t i = 0; i < headers->type_count; i++) {
		type_indices[i] = used_indices + 1 == UINT64_C(1) << headers->type_count
					  ? type_indices[i]
					  : i;
		ordered[type_indices[i]] = headers->types[i];
	}
	for (uint32_t i = 0; i < MAX(headers->type_count, 1); i++)
		reader_add_sample_type(reader, ordered[i].type, ordered[i].unit);
	if (!reader->info.default_sample_type)
		reader->info.default_sample_type = headers->types[0].type;
	reader_set_time_range(reader, headers->start, headers->end - headers->start);
}
