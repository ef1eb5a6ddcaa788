/* The Datadog agent: a multipart form with a JSON event and a pprof in the datadog dialect. */
#include <stackpipe/encoder.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "exporter/backend.h"
#include "exporter/backends/tags.h"
#include "exporter/response.h"
#include "profile/attributes.h"
#include "profile/tables.h"

struct profile_family {
	const char *name, *language, *runtime, *attachment;
};

static struct profile_family get_family(const struct stackpipe_profile *profile)
{
	uint32_t type_count = profile->metadata->sample_type_count;
	if (profile_find_sample_type(profile, "wall") < type_count)
		return (struct profile_family){ "node", "javascript", "nodejs", "wall.pprof" };
	if (profile_find_sample_type(profile, "inuse_space") < type_count)
		return (struct profile_family){ "node", "javascript", "nodejs", "space.pprof" };
	return (struct profile_family){ "native", "native", "native", "profile.pprof" };
}

static void write_tags(struct json_writer *json, const struct payload *payload,
		       const struct profile_family *family)
{
	const struct stackpipe_profile *profile = payload->profile;
	struct tag_list tags = { .assignment = ':',
				 .key_characters = "_-./",
				 .max_count = UINT32_MAX };
	tag_list_init(&tags, payload->tenant);
	tag_list_add(&tags, TEXT("format"), TEXT("pprof"));
	tag_list_add(&tags, TEXT("language"), text_from_string(family->language));
	tag_list_add(&tags, TEXT("runtime"), text_from_string(family->runtime));
	tag_list_add(&tags, TEXT("service"),
		     get_resource_text(profile, ATTRIBUTE_SERVICE, "unknown_service"));
	tag_list_add_attribute(&tags, "version", profile, ATTRIBUTE_VERSION);
	tag_list_add_attribute(&tags, "env", profile, "deployment.environment.name");
	tag_list_add_attribute(&tags, "host", profile, "host.name");
	tag_list_add_resource(&tags, profile);

	json_write_text(json, "tags_profiler", buffer_get_text(&tags.text));
	json->out->failed |= tag_list_has_failed(&tags);
	tag_list_free(&tags);
}

static void write_time(struct json_writer *json, const char *key, int64_t nanos)
{
	struct tm fields;
	char text[48];
	size_t length = strftime(text, sizeof(text), "%FT%T",
				 gmtime_r(&(time_t){ nanos / SECOND }, &fields));
	snprintf(text + length, sizeof(text) - length, ".%09dZ", (int)(nanos % SECOND));
	json_write_string(json, key, text);
}

static void write_event(struct buffer *out, const struct payload *payload,
			const struct profile_family *family)
{
	struct json_writer json = { out };
	json_begin_object(&json, nullptr);
	json_write_string(&json, "version", "4");
	json_write_string(&json, "family", family->name);
	json_begin_array(&json, "attachments");
	json_write_string(&json, nullptr, family->attachment);
	json_end_array(&json);
	write_tags(&json, payload, family);
	write_time(&json, "start", payload->start_nanos);
	write_time(&json, "end", payload->end_nanos);
	json_end_object(&json);
}

static void build_request(const struct payload *payload, struct http_request *request)
{
	struct profile_family family = get_family(payload->profile);
	write_event(&request->storage, payload, &family);
	vector_push(&request->form,
		    (struct http_form_part){ "event", "event.json", "application/json",
					     buffer_get_text(&request->storage) });
	vector_push(&request->form,
		    (struct http_form_part){ family.attachment, family.attachment,
					     "application/octet-stream", payload->bytes });
	http_request_add_header(request, "DD-EVP-ORIGIN", "stackpipe");
	http_request_add_header(request, "DD-EVP-ORIGIN-VERSION", STACKPIPE_VERSION);
}

/* Datadog's own clients retry every 5xx. */
static void classify_response(const struct http_response *response, struct export_result *result)
{
	response_classify(response, buffer_get_text(&response->body), result);
	result->is_retryable = true;
	if (response->status > 500)
		result->outcome = OUTCOME_UNAVAILABLE;
}

const struct backend datadog_backend = {
	.scheme = "datadog+http",
	.unix_scheme = "datadog+unix",
	.default_path = "/profiling/v1/input",
	.path_rule = PATH_REPLACES_DEFAULT,
	.format = "pprof",
	.dialect = STACKPIPE_DIALECT_DATADOG,
	.max_size = 10'000'000,
	.max_samples = UINT32_MAX,
	.needs_profile = true,
	.build_request = build_request,
	.classify_response = classify_response,
};
