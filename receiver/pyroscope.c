#include "receiver/pyroscope.h"

#include <stdckdint.h>

#include "base/values.h"
#include "profile/attributes.h"
#include "receiver/multipart.h"
#include "receiver/wire.h"

/* Field numbers of push.v1. */
enum {
	PUSH_SERIES = 1
};
enum {
	SERIES_LABELS = 1,
	SERIES_SAMPLES = 2
};
enum {
	LABEL_NAME = 1,
	LABEL_VALUE = 2
};
enum {
	SAMPLE_RAW_PROFILE = 1
};

static constexpr size_t MAX_TYPE_CONFIG_SIZE = 64 * KIB;

static void set_contention_kind(struct upload *upload, text_t name)
{
	if (text_starts_with(name, TEXT("mutex")))
		upload->contention_kind = TEXT("mutex");
	else if (text_starts_with(name, TEXT("block")))
		upload->contention_kind = TEXT("block");
}

static int add_label(struct upload *upload, text_t key, text_t value, struct error *error)
{
	if (TEXT_IS(key, "service_name") || TEXT_IS(key, ATTRIBUTE_SERVICE))
		upload->service = value.size ? value : upload->service;
	else if (TEXT_IS(key, "__name__"))
		set_contention_kind(upload, value);
	else if (TEXT_IS(key, "__delta__")) /* "true" asks the server to compute deltas */
		upload->is_delta = !TEXT_IS(value, "true");
	else if (TEXT_IS(key, "__session_id__"))
		return upload_add_attribute(upload, TEXT(ATTRIBUTE_PROCESS), value, error);
	else if (!text_starts_with(key, TEXT("__")))
		return upload_add_attribute(upload, key, value, error);
	return 0;
}

/* Parses "SERVICE{KEY=VALUE,...}". */
static int parse_name(struct upload *upload, text_t name, struct error *error)
{
	text_t labels = text_trim(name);
	bool has_labels = text_contains(labels, TEXT("{"));
	upload->service = text_trim(text_cut(&labels, '{'));
	bool is_valid = !has_labels || text_ends_with(labels, TEXT("}"));
	labels.size -= has_labels && is_valid;
	while (is_valid && labels.size && !error->code) {
		text_t value = text_trim(text_cut(&labels, ','));
		if (!value.size)
			continue;
		is_valid = text_contains(value, TEXT("="));
		text_t key = text_trim(text_cut(&value, '='));
		add_label(upload, key, text_trim(value), error);
	}
	if (!is_valid || !upload->service.size)
		error_record(error, EINVAL,
			     "the query parameter name takes SERVICE{KEY=VALUE,...}, not \"%.*s\"",
			     TEXT_ARGS(name));
	return error->code;
}

/* As in Pyroscope, the number of digits gives the unit. */
static int parse_timestamp(const char *key, const char *text, int64_t *nanos, struct error *error)
{
	size_t digit_count = strlen(text);
	int64_t unit = digit_count == 19   ? 1
		       : digit_count == 16 ? MICROSECOND
		       : digit_count == 13 ? MILLISECOND
					   : SECOND;
	uint64_t count = 0;
	if (!digit_count || (parse_count(text, &count) && !ckd_mul(nanos, count, unit)))
		return 0;
	return error_set(
		error, EINVAL,
		"the query parameter %s takes a Unix time in s, ms, us or ns, not \"%.40s\"", key,
		text);
}

static int parse_query(struct upload *upload, const struct ingest_query *query, struct error *error)
{
	/* These are not detectable from their content, and "lines" resembles folded stacks. */
	static const char *const unsupported_formats[] = { "lines", "trie", "tree", nullptr };
	if (parse_choice(query->format, unsupported_formats) >= 0)
		return error_set(error, ENOTSUP, "format=%s is not supported: send pprof or folded",
				 query->format);
	uint64_t sample_rate = 0;
	if (*query->sample_rate &&
	    (!parse_count(query->sample_rate, &sample_rate) || sample_rate > SECOND))
		return error_set(
			error, EINVAL,
			"the query parameter sampleRate takes a count of hertz, not \"%.40s\"",
			query->sample_rate);
	upload->sample_rate = (int64_t)sample_rate;
	upload->units = text_from_string(query->units);
	/* Every SDK names itself and sends deltas, whereas a file from elsewhere may be cumulative.
	 */
	upload->is_delta = *query->spy_name;
	upload->has_end_as_start = strcmp(query->spy_name, "nodespy") == 0;
	int err = parse_timestamp("from", query->from, &upload->from_nanos, error);
	if (!err)
		err = parse_timestamp("until", query->until, &upload->until_nanos, error);
	return err ? err : parse_name(upload, text_from_string(query->name), error);
}

/* Reads {"TYPE": {"display-name": "...", "cumulative": false}, ...}. */
static int read_type_config(struct request_parser *parser, struct upload *upload, text_t config,
			    struct error *error)
{
	if (config.size > MAX_TYPE_CONFIG_SIZE)
		return error_set(error, E2BIG, "sample_type_config exceeds the limit of %zu KiB",
				 MAX_TYPE_CONFIG_SIZE / KIB);
	struct json *json = &parser->json;
	struct error cause = {};
	buffer_clear(&parser->envelope);
	if (!buffer_append_text(&parser->envelope, config))
		return error_set_no_memory(error);
	if (!json_open(json, &parser->envelope, &cause)) {
		FOR_EACH_MEMBER(json) {
			FOR_EACH_MEMBER(json) {
				if (JSON_KEY(json, "display-name"))
					set_contention_kind(upload, json_read_string(json));
				else if (JSON_KEY(json, "cumulative") && json_read_bool(json))
					upload->is_delta = false;
			}
		}
		json_finish(json);
	}
	return cause.code ? error_set(error, -cause.code, "sample_type_config: %s", cause.message)
			  : 0;
}

static int read_form(struct request_parser *parser, const struct http_request *request,
		     struct upload *upload, struct error *error)
{
	struct multipart multipart;
	if (multipart_open(&multipart, request->content_type, request->body, error))
		return error_get_code(error);
	uint32_t profile_count = 0;
	text_t config = {};
	for (struct form_part part; multipart_next(&multipart, &part, error);) {
		if (TEXT_IS(part.name, "profile") || TEXT_IS(part.name, "jfr")) {
			upload->content = part.content;
			profile_count++;
		} else if (TEXT_IS(part.name, "labels")) {
			upload->jfr_labels = part.content;
		} else if (TEXT_IS(part.name, "sample_type_config")) {
			config = part.content;
		} else if (TEXT_IS(part.name, "prev_profile")) {
			error_record(error, ENOTSUP,
				     "the part prev_profile is not supported: update the SDK");
		}
	}
	if (profile_count != 1)
		error_record(error, EINVAL,
			     "the multipart body has %u parts named profile or jfr, not 1",
			     profile_count);
	return error->code || !config.size ? error->code
					   : read_type_config(parser, upload, config, error);
}

int pyroscope_split_ingest(struct request_parser *parser, const struct http_request *request,
			   struct error *error)
{
	struct upload upload = { .content = request->body };
	int err = parse_query(&upload, &request->query, error);
	if (!err && header_has_value(request->content_type, "multipart/form-data"))
		err = read_form(parser, request, &upload, error);
	if (!err)
		err = request_decompress(parser, &upload.content, &parser->part, error);
	if (!err)
		err = request_decompress(parser, &upload.jfr_labels, &parser->envelope, error);
	return err ? err : request_submit(parser, &upload, error);
}

static void split_series(struct request_parser *parser, text_t series, struct error *error)
{
	struct upload upload = { .is_delta = true };
	WIRE_FOR_EACH(label, series, SERIES_LABELS, error)
	add_label(&upload, wire_find_bytes(label, LABEL_NAME, error),
		  wire_find_bytes(label, LABEL_VALUE, error), error);
	WIRE_FOR_EACH(sample, series, SERIES_SAMPLES, error)
	{
		upload.content = wire_find_bytes(sample, SAMPLE_RAW_PROFILE, error);
		if (request_decompress(parser, &upload.content, &parser->part, error) ||
		    request_submit(parser, &upload, error))
			return;
	}
}

int pyroscope_split_push(struct request_parser *parser, const struct http_request *request,
			 struct error *error)
{
	if (!header_has_value(request->content_type, "application/proto"))
		return error_set(error, ENOTSUP,
				 "Content-Type \"%.*s\" is not supported: use application/proto",
				 TEXT_ARGS(request->content_type));
	WIRE_FOR_EACH(series, request->body, PUSH_SERIES, error)
	{
		if (series.size)
			split_series(parser, series, error);
	}
	if (request->body.size && !parser->upload_count)
		error_record(error, EINVAL, "the PushRequest has no profile");
	return error->code;
}
