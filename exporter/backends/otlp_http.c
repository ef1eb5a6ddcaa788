/* OTLP over HTTP, with protobuf bodies. */
#include "base/gzip.h"
#include "exporter/backend.h"
#include "exporter/backends/otlp.h"
#include "exporter/response.h"

static void build_request(const struct payload *payload, struct http_request *request)
{
	request->body = payload->bytes;
	http_request_add_header(request, "Content-Type", "application/x-protobuf");
	if (is_gzip(payload->bytes))
		http_request_add_header(request, "Content-Encoding", "gzip");
}

static void classify_response(const struct http_response *response, struct export_result *result)
{
	/* The Collector explains an error with a google.rpc.Status, and a proxy with text. */
	text_t body = buffer_get_text(&response->body);
	bool is_status =
		text_starts_with(body, TEXT("\x08")) || text_starts_with(body, TEXT("\x12"));
	response_classify(response, is_status ? otlp_get_status_message(body) : body, result);
	if (result->outcome == OUTCOME_ACCEPTED)
		otlp_read_export_response(body, result);
}

const struct backend otlp_http_backend = {
	.scheme = "http",
	.default_path = "/v1development/profiles",
	.path_rule = PATH_VERBATIM,
	.format = "otlp",
	.max_size = 16 * MIB,
	.max_samples = UINT32_MAX,
	.build_request = build_request,
	.classify_response = classify_response,
};
