/* Pyroscope's /ingest, which takes a pprof and a series name of the form service{key=value,...}. */
#include <stdio.h>

#include "exporter/backend.h"
#include "exporter/backends/tags.h"
#include "exporter/response.h"
#include "profile/temporality.h"

/* Tags plus one sample's string labels. The limit is 30, and the server adds 4 labels itself. */
static constexpr uint32_t MAX_SERIES_LABELS = 26;
static constexpr size_t MAX_SAMPLE_LABELS = 100; /* including numeric ones */
static constexpr size_t MAX_LABEL_KEY_SIZE = 1024;
static constexpr size_t MAX_LABEL_VALUE_SIZE = 2048;

/* Sample types */

/* Pyroscope rejects a '-', and a ':' separates the parts of the type id that queries use. */
static void sanitize_name(struct adaptation *adaptation, text_t *name)
{
	if (!text_contains(*name, TEXT("-")) && !text_contains(*name, TEXT(":")))
		return;
	char *copy = arena_copy_string(&adaptation->arena, *name);
	if (!copy)
		return;
	for (size_t i = 0; i < name->size; i++) {
		if (copy[i] == '-' || copy[i] == ':')
			copy[i] = '_';
	}
	name->data = copy;
	adaptation->changes_profile = true;
}

static void rename_type(struct adaptation *adaptation, text_t *name, text_t from, text_t to)
{
	if (text_equal(*name, from)) {
		*name = to;
		adaptation->changes_profile = true;
	}
}

/* Gives V8 profiles the type ids of Pyroscope's Node SDK, which its user interface knows. */
static void adapt_type_names(const struct stackpipe_profile *profile, struct adaptation *adaptation)
{
	uint32_t type_count = profile->metadata->sample_type_count;
	bool has_wall = profile_find_sample_type(profile, "wall") < type_count;
	for (uint32_t i = 0; i < adaptation->column_count; i++) {
		struct value_type_name *name = &adaptation->columns[i].name;
		if (has_wall)
			rename_type(adaptation, &name->type, TEXT("sample"), TEXT("samples"));
		sanitize_name(adaptation, &name->type);
		sanitize_name(adaptation, &name->unit);
	}
	if (profile_find_sample_type(profile, "inuse_space") < type_count)
		rename_type(adaptation, &adaptation->period_type.type, TEXT("alloc_space"),
			    TEXT("inuse_space"));
	sanitize_name(adaptation, &adaptation->period_type.type);
	sanitize_name(adaptation, &adaptation->period_type.unit);
}

/* A query sums the profiles in its range, so it would count a running total once for each. */
static int omit_cumulative_columns(const struct stackpipe_profile *profile,
				   struct adaptation *adaptation, struct error *error)
{
	if (profile_get_temporality(profile) != TEMPORALITY_CUMULATIVE)
		return 0;
	uint32_t column_count = adaptation->column_count;
	adaptation->column_count = 0;
	for (uint32_t i = 0; i < column_count; i++) {
		struct adapted_column column = adaptation->columns[i];
		if (sample_type_get_class(column.name.type) != VALUE_COUNTER) {
			adaptation->columns[adaptation->column_count++] = column;
			continue;
		}
		adaptation->changes_profile = true;
		adaptation_add_warning(
			adaptation,
			"omitted the cumulative sample type %.*s, which Pyroscope would sum",
			TEXT_ARGS(column.name.type));
	}
	if (adaptation->column_count)
		return 0;
	return error_set(
		error, EINVAL,
		"every sample type is cumulative since the process started, and Pyroscope would sum them across profiles; if they cover one interval, set the resource attribute %s=delta",
		ATTRIBUTE_TEMPORALITY);
}

/* Labels */

enum label_class {
	LABEL_SERIES,	 /* counts against MAX_SERIES_LABELS */
	LABEL_EXEMPT,	 /* stored outside the series */
	LABEL_IGNORED,	 /* numeric: Pyroscope discards it */
	LABEL_OVERSIZED, /* would make Pyroscope reject the profile */
};

static enum label_class classify_label(const struct stackpipe_profile *profile,
				       const struct stackpipe_label *label)
{
	text_t key = profile_get_text(profile, label->key);
	if (label->kind == STACKPIPE_LABEL_NUMBER)
		return LABEL_IGNORED;
	if (key.size > MAX_LABEL_KEY_SIZE ||
	    profile->strings[label->text].size > MAX_LABEL_VALUE_SIZE)
		return LABEL_OVERSIZED;
	return TEXT_IS(key, "span_id") || TEXT_IS(key, "profile_id") || TEXT_IS(key, "trace_id")
		       ? LABEL_EXEMPT
		       : LABEL_SERIES;
}

static bool should_keep_label(enum label_class class, uint32_t max_count, uint32_t *series_count)
{
	return class == LABEL_EXEMPT || (class == LABEL_SERIES && (*series_count)++ < max_count);
}

static size_t filter_labels(const struct adaptation *adaptation,
			    const struct stackpipe_profile *profile, struct stackpipe_label *labels,
			    size_t count)
{
	size_t kept_count = 0;
	uint32_t series_count = 0;
	for (size_t i = 0; i < count && kept_count < MAX_SAMPLE_LABELS; i++) {
		if (should_keep_label(classify_label(profile, &labels[i]),
				      adaptation->max_label_count, &series_count))
			labels[kept_count++] = labels[i];
	}
	return kept_count;
}

/* The largest number of series labels in one sample. */
static uint32_t get_max_series_label_count(const struct stackpipe_profile *profile)
{
	uint32_t max_count = 0;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		uint32_t count = 0;
		FOR_EACH_LABEL(label, profile, profile->samples[i].labels)
			count += classify_label(profile, label) == LABEL_SERIES;
		max_count = MAX(max_count, count);
	}
	return max_count;
}

/* Reports each key that filter_labels() omits from some sample. */
static void report_omitted_labels(const struct stackpipe_profile *profile,
				  struct adaptation *adaptation)
{
	bool *is_reported = ARENA_NEW(&adaptation->arena, bool, profile->string_count);
	for (uint32_t i = 0; is_reported && i < profile->sample_count; i++) {
		uint32_t count = 0, series_count = 0;
		FOR_EACH_LABEL(label, profile, profile->samples[i].labels) {
			enum label_class class = classify_label(profile, label);
			adaptation->changes_profile |= ++count > MAX_SAMPLE_LABELS;
			if (class == LABEL_IGNORED ||
			    should_keep_label(class, adaptation->max_label_count, &series_count) ||
			    is_reported[label->key])
				continue;
			is_reported[label->key] = adaptation->changes_profile = true;
			adaptation_add_warning(adaptation, "omitted the sample label %.*s (%s)",
					       TEXT_ARGS(profile_get_text(profile, label->key)),
					       class == LABEL_OVERSIZED
						       ? "too long for Pyroscope"
						       : "Pyroscope's label limit");
		}
	}
}

/* Those that tell processes apart come first, so that the limit never omits them. */
static void add_tags(struct tag_list *tags, const struct stackpipe_profile *profile,
		     const char *tenant)
{
	static const char *const identifying_attributes[] = { ATTRIBUTE_PROCESS, "host.name",
							      ATTRIBUTE_PID, ATTRIBUTE_VERSION };
	tag_list_init(tags, tenant);
	tag_list_reserve_key(tags, TEXT("service_name")); /* the server derives it from the name */
	for (size_t i = 0; i < ARRAY_SIZE(identifying_attributes); i++)
		tag_list_add_attribute(tags, identifying_attributes[i], profile,
				       identifying_attributes[i]);
	tag_list_add_resource(tags, profile);
}

/* Tags and sample labels each get at least half of the limit, and any that the other leaves. */
static int adapt_labels(const struct stackpipe_profile *profile, const char *tenant,
			struct adaptation *adaptation)
{
	uint32_t label_count = get_max_series_label_count(profile);
	struct tag_list tags = { .assignment = '=',
				 .key_characters = "_",
				 .max_count = MAX_SERIES_LABELS -
					      MIN(label_count, MAX_SERIES_LABELS / 2) };
	add_tags(&tags, profile, tenant);
	if (tags.omitted_keys.size)
		adaptation_add_warning(
			adaptation,
			"omitted the resource attributes %.*s (Pyroscope's limit is %u tags and sample labels)",
			TEXT_ARGS(buffer_get_text(&tags.omitted_keys)), MAX_SERIES_LABELS);
	adaptation->filter_labels = filter_labels;
	adaptation->max_label_count = MAX_SERIES_LABELS - tags.count;
	report_omitted_labels(profile, adaptation);

	struct buffer name = {};
	append_tag_text(&name, get_resource_text(profile, ATTRIBUTE_SERVICE, "unknown_service"),
			"_-./");
	buffer_printf(&name, "{%.*s}", (int)tags.text.size, buffer_get_text(&tags.text).data);
	adaptation->series_name =
		(text_t){ arena_copy_string(&adaptation->arena, buffer_get_text(&name)),
			  name.size };
	bool has_failed = name.failed || tag_list_has_failed(&tags);
	buffer_free(&name);
	tag_list_free(&tags);
	return has_failed ? -ENOMEM : 0;
}

static int adapt_profile(const struct stackpipe_profile *profile, const char *tenant,
			 struct adaptation *adaptation, struct error *error)
{
	int err = omit_cumulative_columns(profile, adaptation, error);
	if (err)
		return err;
	adapt_type_names(profile, adaptation);
	err = adapt_labels(profile, tenant, adaptation);
	return err || adaptation->arena.failed ? error_set_no_memory(error) : 0;
}

/* Requests and responses */

static void add_time_parameter(struct http_request *request, const char *key, int64_t nanos)
{
	char digits[NUMBER_TEXT_SIZE];
	snprintf(digits, sizeof(digits), "%lld", (long long)(nanos / SECOND));
	http_request_add_query(request, key, text_from_string(digits));
}

static void build_request(const struct payload *payload, struct http_request *request)
{
	request->body = payload->bytes;
	http_request_add_query(request, "format", TEXT("pprof"));
	add_time_parameter(request, "from", payload->start_nanos);
	add_time_parameter(request, "until", payload->end_nanos);
	http_request_add_query(request, "name", payload->adaptation->series_name);
	http_request_add_header(request, "Content-Type", "application/octet-stream");
	if (*payload->tenant)
		http_request_add_header(request, "X-Scope-OrgID", payload->tenant);
}

/* /ingest responds 422 to nearly every failure, outages included. Only the text tells them apart.
 */
static enum outcome classify_error_text(text_t body)
{
	static const struct {
		const char *text;
		enum outcome outcome;
	} causes[] = {
		{ "is outside of ingestion window", OUTCOME_OUTSIDE_WINDOW },
		{ "decompressed size exceeds maximum allowed size", OUTCOME_TOO_LARGE },
		{ "exceeds the size limit", OUTCOME_TOO_LARGE },
		{ "exceeds the samples count limit", OUTCOME_TOO_MANY_SAMPLES },
		{ "parsing IngestInput-pprof failed", OUTCOME_REJECTED },
		{ "failed: invalid_argument: ", OUTCOME_REJECTED },
	};
	for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
		if (text_contains(body, text_from_string(causes[i].text)))
			return causes[i].outcome;
	}
	return OUTCOME_UNAVAILABLE;
}

static void classify_response(const struct http_response *response, struct export_result *result)
{
	text_t body = buffer_get_text(&response->body);
	response_classify(response, body, result);
	if (response->status != 422)
		return;
	result->outcome = classify_error_text(body);
	if (result->outcome != OUTCOME_OUTSIDE_WINDOW)
		return;
	/* The series labels come first, and may be longer than a message. */
	text_t marker = TEXT("is outside of ingestion window");
	const char *cause = memmem(body.data, body.size, marker.data, marker.size);
	result_set(
		result, OUTCOME_OUTSIDE_WINDOW,
		"HTTP 422: see Pyroscope's reject_older_than and reject_newer_than: the profile %.*s",
		(int)(body.data + body.size - cause), cause);
}

const struct backend pyroscope_backend = {
	.scheme = "pyroscope+http",
	.default_path = "/ingest",
	.path_rule = PATH_PREFIXES_DEFAULT,
	.format = "pprof",
	.max_size = 1'900'000,
	.max_samples = 16'000,
	.needs_profile = true,
	.is_multi_tenant = true,
	.deduplicates_by_time = true,
	.adapt_profile = adapt_profile,
	.build_request = build_request,
	.classify_response = classify_response,
};
