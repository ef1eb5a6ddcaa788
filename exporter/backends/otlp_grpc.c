/* OTLP over gRPC: a unary call, which is one framed message in an HTTP/2 POST. */
#include <stdlib.h>

#include "base/base64.h"
#include "base/gzip.h"
#include "exporter/backend.h"
#include "exporter/backends/otlp.h"
#include "exporter/response.h"

/* A frame starts with a compression flag and a big-endian 32-bit size. */
static constexpr size_t FRAME_PREFIX_SIZE = 5;

enum grpc_status {
	GRPC_OK = 0,
	GRPC_CANCELLED = 1,
	GRPC_INVALID_ARGUMENT = 3,
	GRPC_DEADLINE_EXCEEDED = 4,
	GRPC_NOT_FOUND = 5,
	GRPC_PERMISSION_DENIED = 7,
	GRPC_RESOURCE_EXHAUSTED = 8,
	GRPC_ABORTED = 10,
	GRPC_OUT_OF_RANGE = 11,
	GRPC_UNIMPLEMENTED = 12,
	GRPC_UNAVAILABLE = 14,
	GRPC_DATA_LOSS = 15,
	GRPC_UNAUTHENTICATED = 16,
};

static void build_request(const struct payload *payload, struct http_request *request)
{
	uint8_t is_compressed = is_gzip(payload->bytes);
	http_request_add_header(request, "Content-Type", "application/grpc");
	http_request_add_header(request, "TE", "trailers");
	if (is_compressed)
		http_request_add_header(request, "grpc-encoding", "gzip");

	buffer_append(&request->storage, &is_compressed, sizeof(is_compressed));
	buffer_append_u32(&request->storage, htobe32((uint32_t)payload->bytes.size));
	buffer_append_text(&request->storage, payload->bytes);
	request->body = buffer_get_text(&request->storage);
}

/* A server may respond in the request's compression. */
static void read_response_frame(text_t frame, struct export_result *result)
{
	text_t message = text_skip(frame, MIN(frame.size, FRAME_PREFIX_SIZE));
	if (!message.size || !frame.data[0]) {
		otlp_read_export_response(message, result);
		return;
	}

	struct gunzip *gunzip = gunzip_new();
	char *plain = malloc(HTTP_MAX_RESPONSE_SIZE);
	ssize_t size = gunzip && plain
			       ? gunzip_read(gunzip, &message, plain, HTTP_MAX_RESPONSE_SIZE)
			       : -ENOMEM;
	if (size < 0)
		result_set(result, OUTCOME_ACCEPTED, "cannot decompress the gRPC response: %s",
			   strerror((int)-size));
	else
		otlp_read_export_response((text_t){ plain, (size_t)size }, result);
	free(plain);
	gunzip_free(gunzip);
}

static enum outcome classify_error_status(long status, text_t message, bool has_retry_info)
{
	switch (status) {
	case GRPC_CANCELLED:
	case GRPC_DEADLINE_EXCEEDED:
	case GRPC_ABORTED:
	case GRPC_OUT_OF_RANGE:
	case GRPC_UNAVAILABLE:
	case GRPC_DATA_LOSS:
		return OUTCOME_UNAVAILABLE;
	case GRPC_RESOURCE_EXHAUSTED:
		if (has_retry_info)
			return OUTCOME_UNAVAILABLE;
		return text_contains(message, TEXT("larger than max")) ? OUTCOME_TOO_LARGE
								       : OUTCOME_MISCONFIGURED;
	case GRPC_NOT_FOUND:
	case GRPC_PERMISSION_DENIED:
	case GRPC_UNIMPLEMENTED:
	case GRPC_UNAUTHENTICATED:
		return OUTCOME_MISCONFIGURED;
	case GRPC_INVALID_ARGUMENT:
		return OUTCOME_CLIENT_ERROR;
	default:
		return OUTCOME_SERVER_ERROR;
	}
}

static void classify_error(const struct http_response *response, long status,
			   struct export_result *result)
{
	struct buffer message = {}, details = {};
	percent_decode(&message, http_response_find_header(response, "grpc-message"));
	base64_decode(&details, http_response_find_header(response, "grpc-status-details-bin"));
	bool has_retry_info =
		otlp_find_retry_delay(buffer_get_text(&details), &result->retry_after_nanos);
	text_t text = buffer_get_text(&message);
	result_set(result, classify_error_status(status, text, has_retry_info),
		   "gRPC status %ld: %.*s", status, (int)text.size, text.data);
	buffer_free(&message);
	buffer_free(&details);
}

static void classify_response(const struct http_response *response, struct export_result *result)
{
	text_t body = buffer_get_text(&response->body);
	/* A header line ends with a newline, at which strtol() stops. */
	text_t status_text = http_response_find_header(response, "grpc-status");
	long status = status_text.size ? strtol(status_text.data, nullptr, 10) : GRPC_OK;

	response_classify(response, body, result);
	if (status != GRPC_OK)
		classify_error(response, status, result);
	else if (result->outcome == OUTCOME_ACCEPTED && !status_text.size)
		result_set(
			result, OUTCOME_MISCONFIGURED,
			"HTTP %ld: the response has no grpc-status, so the URL is not a gRPC server",
			response->status);
	else if (result->outcome == OUTCOME_ACCEPTED)
		read_response_frame(body, result);
}

const struct backend otlp_grpc_backend = {
	.scheme = "grpc",
	.default_path =
		"/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
	.path_rule = PATH_PREFIXES_DEFAULT,
	.requires_http2 = true,
	.format = "otlp",
	.max_size = 4'000'000,
	.max_samples = UINT32_MAX,
	.build_request = build_request,
	.classify_response = classify_response,
};
