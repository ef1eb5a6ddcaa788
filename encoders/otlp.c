/* OTLP profiles: one resource and one scope, with a Profile for each sample type and shape. */
#include <endian.h>
#include <errno.h>
#include <stdckdint.h>

#include "encoders/formats.h"
#include "encoders/otlp.h"
#include "encoders/otlp_dictionary.h"
#include "otlp.pb-c.h"

static constexpr size_t SHAPE_COUNT = 2; /* with timestamps and without */
static constexpr size_t MAX_PROFILES = STACKPIPE_MAX_SAMPLE_TYPES * SHAPE_COUNT;
static constexpr uint32_t NO_SAMPLE = UINT32_MAX;

struct otlp {
	const struct stackpipe_profile *profile;
	int64_t min_period;
	struct arena arena;
	struct dictionary dictionary;
	struct blob_set label_identities;
	struct groups groups;
	bool has_shape[SHAPE_COUNT];

	/* The fields of each group's Sample that are the same in every Profile. */
	struct buffer sample_prefixes;
	size_t *prefix_offsets;
	/* The samples of each group, in order, if there is a timeline. */
	uint32_t *first_sample, *next_sample;

	int64_t start_nanos, end_nanos;
	int32_t attributes[4];
	size_t attribute_count;
	struct buffer profiles;
	size_t profile_count, profile_offsets[MAX_PROFILES + 1];
	uint32_t profile_types[MAX_PROFILES];
};

static void encode_sample_prefix(struct otlp *otlp, const struct group *group)
{
	text_t indices = blob_set_get(&otlp->label_identities, group->labels);
	size_t count = indices.size / sizeof(uint32_t);
	char *cursor = buffer_reserve(&otlp->sample_prefixes, (count + 3) * MAX_FIELD_SIZE);
	if (!cursor)
		return;

	cursor = put_number(cursor, OTLP_SAMPLE_STACK,
			    dictionary_intern_stack(&otlp->dictionary, group->stack));
	if (count > 1) {
		char *body = cursor = open_field(cursor, OTLP_SAMPLE_ATTRIBUTES);
		for (size_t i = 1; i < count; i++)
			cursor = put_varint(cursor, identity_get_index(indices, i));
		cursor = close_field(body, cursor);
	}
	buffer_commit(
		&otlp->sample_prefixes,
		put_number(cursor, OTLP_SAMPLE_LINK, count ? identity_get_index(indices, 0) : 0));
}

static bool link_timeline(struct otlp *otlp)
{
	const struct stackpipe_profile *profile = otlp->profile;
	otlp->first_sample = ARENA_NEW(&otlp->arena, uint32_t, otlp->groups.count);
	otlp->next_sample = ARENA_NEW(&otlp->arena, uint32_t, profile->sample_count);
	if (otlp->arena.failed)
		return false;

	memset(otlp->first_sample, 0xff, otlp->groups.count * sizeof(uint32_t));
	for (uint32_t i = profile->sample_count; i--;) {
		int64_t time = profile->samples[i].timestamp_nanos;
		if (!time)
			continue;
		otlp->next_sample[i] = otlp->first_sample[otlp->groups.sample_groups[i]];
		otlp->first_sample[otlp->groups.sample_groups[i]] = i;
		/* The range excludes its end. */
		otlp->start_nanos = MIN(otlp->start_nanos, time);
		otlp->end_nanos = MAX(otlp->end_nanos, time + (time < INT64_MAX));
	}
	return true;
}

static bool prepare_samples(struct otlp *otlp)
{
	const struct stackpipe_profile *profile = otlp->profile;
	if (!dictionary_init(&otlp->dictionary, &otlp->arena, profile))
		return false;
	struct grouping grouping = {
		.stack_ids = otlp->dictionary.equal_stacks,
		.label_ids = identify_labels(&otlp->label_identities, &otlp->arena, profile,
					     dictionary_describe_labels, &otlp->dictionary),
		.split_timed = profile->metadata->flags & STACKPIPE_TIMELINE,
	};
	if (!grouping.label_ids || !group_samples(&otlp->groups, &otlp->arena, profile, grouping))
		return false;

	otlp->prefix_offsets = ARENA_NEW(&otlp->arena, size_t, otlp->groups.count + 1);
	if (!otlp->prefix_offsets)
		return false;
	for (uint32_t i = 0; i < otlp->groups.count; i++) {
		encode_sample_prefix(otlp, &otlp->groups.items[i]);
		otlp->prefix_offsets[i + 1] = otlp->sample_prefixes.size;
		otlp->has_shape[otlp->groups.items[i].timed] = true;
	}

	otlp->start_nanos = profile->metadata->start_time_nanos;
	if (ckd_add(&otlp->end_nanos, otlp->start_nanos, profile->metadata->duration_nanos))
		otlp->end_nanos = INT64_MAX;
	return !otlp->sample_prefixes.failed && (!grouping.split_timed || link_timeline(otlp));
}

static char *put_timeline(char *cursor, const struct otlp *otlp, uint32_t group, uint32_t type,
			  size_t count)
{
	char *body = cursor = open_field(cursor, OTLP_SAMPLE_VALUES);
	for (uint32_t i = otlp->first_sample[group]; i != NO_SAMPLE; i = otlp->next_sample[i])
		cursor = put_varint(cursor, (uint64_t)stackpipe_values(otlp->profile, i)[type]);
	cursor = put_length(close_field(body, cursor), OTLP_SAMPLE_TIMESTAMPS,
			    count * sizeof(uint64_t));
	for (uint32_t i = otlp->first_sample[group]; i != NO_SAMPLE; i = otlp->next_sample[i]) {
		uint64_t time = htole64((uint64_t)otlp->profile->samples[i].timestamp_nanos);
		cursor = mempcpy(cursor, &time, sizeof(time));
	}
	return cursor;
}

static void encode_sample(struct otlp *otlp, uint32_t group, uint32_t type, bool timed)
{
	size_t count = 0,
	       prefix_size = otlp->prefix_offsets[group + 1] - otlp->prefix_offsets[group];
	for (uint32_t i = timed ? otlp->first_sample[group] : NO_SAMPLE; i != NO_SAMPLE;
	     i = otlp->next_sample[i])
		count++;
	char *cursor =
		buffer_reserve(&otlp->profiles, prefix_size + (2 * count + 4) * MAX_FIELD_SIZE);
	if (!cursor)
		return;

	char *body = open_field(cursor, OTLP_PROFILE_SAMPLE);
	cursor = mempcpy(body, otlp->sample_prefixes.data + otlp->prefix_offsets[group],
			 prefix_size);
	if (timed) {
		cursor = put_timeline(cursor, otlp, group, type, count);
	} else {
		size_t types = otlp->profile->metadata->sample_type_count;
		char *values = open_field(cursor, OTLP_SAMPLE_VALUES);
		cursor = close_field(
			values,
			put_varint(values, (uint64_t)otlp->groups.sums[group * types + type]));
	}
	buffer_commit(&otlp->profiles, close_field(body, cursor));
}

static Otlp__ValueType make_value_type(struct otlp *otlp, struct stackpipe_value_type type)
{
	Otlp__ValueType message = OTLP__VALUE_TYPE__INIT;
	message.type_strindex = (int32_t)dictionary_intern_string(&otlp->dictionary, type.type);
	message.unit_strindex = (int32_t)dictionary_intern_string(&otlp->dictionary, type.unit);
	return message;
}

static void encode_profile(struct otlp *otlp, uint32_t type, bool timed)
{
	const struct stackpipe_metadata *metadata = otlp->profile->metadata;
	Otlp__ValueType sample_type = make_value_type(otlp, metadata->sample_types[type]);
	Otlp__ValueType period_type = make_value_type(otlp, metadata->period_type);
	Otlp__Profile message = OTLP__PROFILE__INIT;
	message.sample_type = &sample_type;
	message.time_unix_nano = (uint64_t)otlp->start_nanos;
	message.duration_nano = (uint64_t)(otlp->end_nanos - otlp->start_nanos);
	message.period_type = &period_type;
	message.period = MAX(metadata->period, otlp->min_period);
	message.attribute_indices = otlp->attributes;
	message.n_attribute_indices = otlp->attribute_count;

	/*
	 * The first Profile has the profile's id. The others differ, or they would look like
	 * duplicates.
	 */
	uint8_t id[STACKPIPE_ID_SIZE];
	memcpy(id, metadata->id, sizeof(id));
	id[sizeof(id) - 1] ^= (uint8_t)otlp->profile_count;
	if (!is_all_zero(metadata->id, sizeof(id)) && !is_all_zero(id, sizeof(id)))
		message.profile_id = (ProtobufCBinaryData){ sizeof(id), id };

	append_message(&otlp->profiles, &message.base);
	for (uint32_t group = 0; group < otlp->groups.count; group++) {
		if (otlp->groups.items[group].timed == timed)
			encode_sample(otlp, group, type, timed);
	}
	otlp->profile_types[otlp->profile_count++] = type;
	otlp->profile_offsets[otlp->profile_count] = otlp->profiles.size;
}

static void add_text_attribute(struct otlp *otlp, text_t key, uint32_t string)
{
	if (!string)
		return;
	append_bytes_field(&otlp->dictionary.value, OTLP_ANY_STRING,
			   profile_get_text(otlp->profile, string));
	otlp->attributes[otlp->attribute_count++] =
		(int32_t)dictionary_intern_attribute(&otlp->dictionary, key);
}

static void add_profile_attributes(struct otlp *otlp)
{
	const struct stackpipe_profile *profile = otlp->profile;
	add_text_attribute(otlp, TEXT(OTLP_KEY_DROP_FRAMES), profile->metadata->drop_frames);
	add_text_attribute(otlp, TEXT(OTLP_KEY_KEEP_FRAMES), profile->metadata->keep_frames);
	add_text_attribute(otlp, TEXT(OTLP_KEY_DOC_URL), profile->metadata->doc_url);
	if (!profile->comment_count)
		return;

	struct buffer array = {}, *value = &otlp->dictionary.value;
	for (uint32_t i = 0; i < profile->comment_count; i++) {
		append_bytes_field(value, OTLP_ANY_STRING,
				   profile_get_text(profile, profile->comments[i]));
		move_to_array(&array, value);
	}
	finish_array(value, &array);
	otlp->attributes[otlp->attribute_count++] =
		(int32_t)dictionary_intern_attribute(&otlp->dictionary, TEXT(OTLP_KEY_COMMENT));
}

/* Viewers show the first Profile, so the default type comes first. */
static void encode_profiles(struct otlp *otlp)
{
	const struct stackpipe_metadata *metadata = otlp->profile->metadata;
	uint32_t default_type = metadata->default_sample_type;
	add_profile_attributes(otlp);
	for (int timed = 1; timed >= 0; timed--) {
		for (uint32_t i = 0; otlp->has_shape[timed] && i < metadata->sample_type_count; i++)
			encode_profile(otlp, i ? i - (i <= default_type) : default_type, timed);
	}
}

/* A KeyValue whose AnyValue is in the dictionary's `value`, which this empties. */
static Otlp__KeyValue *make_key_value(struct otlp *otlp, text_t key)
{
	text_t value = buffer_get_text(&otlp->dictionary.value);
	Otlp__KeyValue *message = ARENA_NEW(&otlp->arena, Otlp__KeyValue, 1);
	if (message) {
		otlp__key_value__init(message);
		message->key = (ProtobufCBinaryData){ key.size, (uint8_t *)key.data };
		message->value =
			(ProtobufCBinaryData){ value.size,
					       (uint8_t *)arena_copy_string(&otlp->arena, value) };
	}
	otlp->dictionary.value.size = 0;
	return message;
}

static void make_scope_attributes(struct otlp *otlp, Otlp__KeyValue *attributes[2])
{
	const struct stackpipe_metadata *metadata = otlp->profile->metadata;
	struct buffer array = {}, *value = &otlp->dictionary.value;
	uint32_t name = metadata->sample_types[metadata->default_sample_type].type;
	append_bytes_field(value, OTLP_ANY_STRING, profile_get_text(otlp->profile, name));
	attributes[0] = make_key_value(otlp, TEXT(OTLP_KEY_DEFAULT_TYPE));

	for (uint32_t i = 0; i < metadata->sample_type_count; i++) {
		append_number_field(value, OTLP_ANY_INT, otlp->profile_types[i]);
		move_to_array(&array, value);
	}
	finish_array(value, &array);
	attributes[1] = make_key_value(otlp, TEXT(OTLP_KEY_TYPE_ORDER));
}

static int write_resource_profiles(struct otlp *otlp, struct stackpipe_output *output)
{
	const struct stackpipe_profile *profile = otlp->profile;
	Otlp__KeyValue *resource_attributes[STACKPIPE_MAX_LABELS], *scope_attributes[2];
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	resource.attributes = resource_attributes;
	FOR_EACH_LABEL(label, profile, profile->metadata->resource) {
		append_label_value(&otlp->dictionary.value, profile, label);
		resource_attributes[resource.n_attributes++] =
			make_key_value(otlp, profile_get_text(profile, label->key));
	}

	Otlp__Scope scope = OTLP__SCOPE__INIT;
	scope.name = OTLP_OWN_SCOPE;
	scope.attributes = scope_attributes;
	scope.n_attributes = ARRAY_SIZE(scope_attributes);
	make_scope_attributes(otlp, scope_attributes);
	if (otlp->arena.failed || otlp->profiles.failed)
		return -ENOMEM;

	ProtobufCBinaryData profiles[MAX_PROFILES];
	for (size_t i = 0; i < otlp->profile_count; i++) {
		profiles[i].data = (uint8_t *)otlp->profiles.data + otlp->profile_offsets[i];
		profiles[i].len = otlp->profile_offsets[i + 1] - otlp->profile_offsets[i];
	}
	Otlp__ScopeProfiles scope_profiles = OTLP__SCOPE_PROFILES__INIT,
			    *scope_profiles_pointer = &scope_profiles;
	scope_profiles.scope = &scope;
	scope_profiles.profiles = profiles;
	scope_profiles.n_profiles = otlp->profile_count;

	Otlp__ResourceProfiles resource_profiles = OTLP__RESOURCE_PROFILES__INIT,
			       *resource_profiles_pointer = &resource_profiles;
	resource_profiles.resource = &resource;
	resource_profiles.scope_profiles = &scope_profiles_pointer;
	resource_profiles.n_scope_profiles = 1;

	Otlp__ProfilesData data = OTLP__PROFILES_DATA__INIT;
	data.resource_profiles = &resource_profiles_pointer;
	data.n_resource_profiles = 1;
	return output_write_message(output, &data.base);
}

static int write_message(const struct stackpipe_profile *profile, int64_t min_period,
			 struct stackpipe_output *output)
{
	struct otlp otlp = { profile, min_period, .has_shape[false] = !profile->sample_count };
	int err = prepare_samples(&otlp) ? 0 : -ENOMEM;
	if (!err) {
		encode_profiles(&otlp);
		err = write_resource_profiles(&otlp, output);
	}
	if (!err)
		err = dictionary_write(&otlp.dictionary, output);

	dictionary_free(&otlp.dictionary);
	blob_set_free(&otlp.label_identities);
	buffer_free(&otlp.sample_prefixes);
	buffer_free(&otlp.profiles);
	arena_free(&otlp.arena);
	return err;
}

int encode_otlp(const struct stackpipe_profile *profile, struct stackpipe_output *output)
{
	/* Pyroscope refuses a period of 0. */
	return profile->sample_count ? write_message(profile, 1, output) : 0;
}

int encode_otlp_exactly(const struct stackpipe_profile *profile, struct stackpipe_output *output)
{
	return write_message(profile, 0, output);
}
