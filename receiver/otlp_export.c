#include "receiver/otlp_export.h"

#include "profile/attributes.h"
#include "receiver/wire.h"

enum {
	KEY_VALUE_KEY_INDEX = 3
};

/* The reader parses the dictionary for each upload. This bounds the total, in requests. */
static constexpr uint64_t MAX_DICTIONARY_AMPLIFICATION = 32;

struct splitter {
	struct request_parser *parser;
	struct error *error;
	text_t dictionary;
	message_vector strings; /* of the dictionary; indexed on first use */
	text_t resource, service;
	struct buffer scope_profiles; /* of the upload that is being assembled */
	uint64_t repeated_size;	      /* of what several uploads may share */
};

/* The fields that the Profiles of one source profile have in common. */
struct profile_key {
	text_t id, period_type;
	uint64_t time, duration;
};

static text_t get_string(struct splitter *splitter, uint64_t index)
{
	message_vector *strings = &splitter->strings;
	if (index && vector_is_empty(strings)) {
		WIRE_FOR_EACH(string, splitter->dictionary, OTLP_STRINGS, splitter->error)
		vector_push(strings, string);
		if (vector_has_failed(strings))
			error_record(splitter->error, ENOMEM, "out of memory");
		else if (vector_is_empty(strings))
			error_record(splitter->error, EINVAL, "the request has no string table");
	}
	return index < vector_get_count(strings) ? strings->items[index] : TEXT("");
}

/* Reads a string that is either inline, or an index into the dictionary. */
static text_t read_string(struct splitter *splitter, text_t message, uint32_t inline_field,
			  uint32_t index_field)
{
	text_t text = wire_find_bytes(message, inline_field, splitter->error);
	return text.size ? text : get_string(splitter, wire_find_scalar(message, index_field));
}

static text_t find_service(struct splitter *splitter)
{
	WIRE_FOR_EACH(attribute, splitter->resource, OTLP_RESOURCE_ATTRIBUTES, splitter->error)
	{
		text_t key =
			read_string(splitter, attribute, OTLP_ATTRIBUTE_KEY, KEY_VALUE_KEY_INDEX);
		if (TEXT_IS(key, ATTRIBUTE_SERVICE))
			return read_string(
				splitter,
				wire_find_bytes(attribute, OTLP_ATTRIBUTE_VALUE, splitter->error),
				OTLP_ANY_STRING, OTLP_ANY_STRING_INDEX);
	}
	return TEXT("");
}

static struct profile_key read_profile_key(text_t profile)
{
	struct profile_key key = {};
	for (struct field field; take_field(&profile, &field);) {
		if (field.number == OTLP_PROFILE_TIME)
			key.time = field.value;
		else if (field.number == OTLP_PROFILE_DURATION)
			key.duration = field.value;
		else if (field.number == OTLP_PROFILE_PERIOD_TYPE)
			key.period_type = field.bytes;
		else if (field.number == OTLP_PROFILE_ID && field.bytes.size)
			key.id = (text_t){ field.bytes.data, field.bytes.size - 1 };
	}
	return key;
}

/* The last byte of an id is left out, because stackpipe's own Profiles count up in it. */
static bool is_same_profile(const struct profile_key *a, const struct profile_key *b)
{
	return a->time == b->time && a->duration == b->duration && text_equal(a->id, b->id) &&
	       text_equal(a->period_type, b->period_type);
}

static void submit_scope_profiles(struct splitter *splitter)
{
	struct request_parser *parser = splitter->parser;
	struct buffer *resource_profiles = &parser->part, *message = &parser->envelope;
	buffer_clear(resource_profiles);
	wire_append_bytes(resource_profiles, OTLP_RESOURCE, splitter->resource);
	wire_append_bytes(resource_profiles, OTLP_SCOPE_PROFILES,
			  buffer_get_text(&splitter->scope_profiles));
	buffer_clear(message);
	wire_append_bytes(message, OTLP_RESOURCE_PROFILES, buffer_get_text(resource_profiles));
	wire_append_bytes(message, OTLP_DICTIONARY, splitter->dictionary);
	if (splitter->scope_profiles.failed || resource_profiles->failed || message->failed)
		error_record(splitter->error, ENOMEM, "out of memory");

	splitter->repeated_size += message->size;
	if (splitter->repeated_size > MAX_DICTIONARY_AMPLIFICATION * parser->max_decompressed_size)
		error_record(
			splitter->error, E2BIG,
			"the request's profiles, each with the dictionary, exceed %d times the "
			"max_decompressed_size: send smaller batches",
			(int)MAX_DICTIONARY_AMPLIFICATION);
	struct upload upload = { .content = buffer_get_text(message),
				 .service = splitter->service };
	(void)!request_submit(parser, &upload, splitter->error);
}

static void split_scope_profiles(struct splitter *splitter, text_t scope_profiles)
{
	text_t scope = wire_find_bytes(scope_profiles, OTLP_SCOPE, splitter->error);
	struct buffer *pending = &splitter->scope_profiles;
	struct profile_key pending_key = {};
	buffer_clear(pending);
	WIRE_FOR_EACH(profile, scope_profiles, OTLP_PROFILES, splitter->error)
	{
		struct profile_key key = read_profile_key(profile);
		if (pending->size && !is_same_profile(&key, &pending_key)) {
			submit_scope_profiles(splitter);
			buffer_clear(pending);
		}
		if (!pending->size)
			wire_append_bytes(pending, OTLP_SCOPE, scope);
		wire_append_bytes(pending, OTLP_PROFILES, profile);
		pending_key = key;
	}
	if (pending->size || pending->failed)
		submit_scope_profiles(splitter);
}

int otlp_split_export(struct request_parser *parser, const struct http_request *request,
		      struct error *error)
{
	if (!header_has_value(request->content_type, "application/x-protobuf"))
		return error_set(
			error, ENOTSUP,
			"Content-Type \"%.*s\" is not supported: use application/x-protobuf",
			TEXT_ARGS(request->content_type));
	struct splitter splitter = { parser, error,
				     wire_find_bytes(request->body, OTLP_DICTIONARY, error) };
	WIRE_FOR_EACH(resource_profiles, request->body, OTLP_RESOURCE_PROFILES, error)
	{
		splitter.resource = wire_find_bytes(resource_profiles, OTLP_RESOURCE, error);
		splitter.service = find_service(&splitter);
		WIRE_FOR_EACH(scope_profiles, resource_profiles, OTLP_SCOPE_PROFILES, error)
		split_scope_profiles(&splitter, scope_profiles);
	}
	/* Another message, such as a pprof, would otherwise be acknowledged and not stored. */
	if (!parser->upload_count && wire_find_bytes(request->body, PPROF_STRING, error).size)
		error_record(error, EINVAL, "the body is not an ExportProfilesServiceRequest");
	vector_free(&splitter.strings);
	buffer_free(&splitter.scope_profiles);
	return error->code;
}
