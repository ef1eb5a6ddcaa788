#include "exporter/backend.h"
#include "support/suite.h"

#define PUSH_ERROR "pushing IngestInput-pprof failed push series with index 0 and id  failed: "
#define INVALID PUSH_ERROR "invalid_argument: the profile with labels '{}' "
/* A google.rpc.Status with a RetryInfo of 7 s. */
#define RETRY_INFO                                                                                 \
	"grpc-status-details-bin: GjAKKHR5cGUuZ29vZ2xlYXBpcy5jb20vZ29vZ2xlLnJwYy5SZXRyeUluZm8SBAoCCAc\r\n"

static const struct response_case {
	const struct backend *backend;
	long status;
	enum outcome expected;
	const char *body, *headers;
	enum http_completion completion;
} cases[] = {
	{ &otlp_http_backend, 200, OUTCOME_ACCEPTED },
	{ &otlp_http_backend, 200, OUTCOME_ACCEPTED, "\x0a\x03\x12\x01w" },
	{ &otlp_http_backend, 200, OUTCOME_REJECTED, "\x0a\x02\x08\x01" },
	{ &otlp_http_backend, 200, OUTCOME_MISCONFIGURED, "\n<HTML>" },
	{ &otlp_http_backend, 200, OUTCOME_MISCONFIGURED, .completion = HTTP_RESPONSE_TOO_LARGE },
	{ &otlp_http_backend, 200, OUTCOME_UNREACHABLE, .completion = HTTP_INTERRUPTED },
	{ &otlp_http_backend, 0, OUTCOME_UNREACHABLE, .completion = HTTP_INTERRUPTED },
	{ &otlp_http_backend, 0, OUTCOME_MISCONFIGURED, .completion = HTTP_INVALID_SETTINGS },
	{ &otlp_http_backend, 302, OUTCOME_MISCONFIGURED },
	{ &otlp_http_backend, 400, OUTCOME_CLIENT_ERROR },
	{ &otlp_http_backend, 400, OUTCOME_TOO_LARGE, "http: request body too large" },
	{ &otlp_http_backend, 401, OUTCOME_MISCONFIGURED },
	{ &otlp_http_backend, 403, OUTCOME_MISCONFIGURED },
	{ &otlp_http_backend, 404, OUTCOME_MISCONFIGURED },
	{ &otlp_http_backend, 407, OUTCOME_MISCONFIGURED },
	{ &otlp_http_backend, 408, OUTCOME_UNAVAILABLE },
	{ &otlp_http_backend, 413, OUTCOME_TOO_LARGE, .completion = HTTP_INTERRUPTED },
	{ &otlp_http_backend, 415, OUTCOME_MISCONFIGURED },
	{ &otlp_http_backend, 429, OUTCOME_UNAVAILABLE },
	{ &otlp_http_backend, 500, OUTCOME_SERVER_ERROR },
	{ &otlp_http_backend, 503, OUTCOME_UNAVAILABLE },
	{ &otlp_http_backend, 522, OUTCOME_UNAVAILABLE },

	{ &otlp_grpc_backend, 200, OUTCOME_ACCEPTED, .headers = "Grpc-Status: 0\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_MISCONFIGURED },
	{ &otlp_grpc_backend, 503, OUTCOME_UNAVAILABLE },
	{ &otlp_grpc_backend, 200, OUTCOME_SERVER_ERROR, .headers = "grpc-status: 2\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_CLIENT_ERROR, .headers = "grpc-status: 3\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_UNAVAILABLE, .headers = "grpc-status: 4\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_MISCONFIGURED, .headers = "grpc-status: 5\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_MISCONFIGURED, .headers = "grpc-status: 7\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_MISCONFIGURED, .headers = "grpc-status: 8\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_UNAVAILABLE,
	  .headers = "grpc-status: 8\r\n" RETRY_INFO },
	{ &otlp_grpc_backend, 200, OUTCOME_TOO_LARGE,
	  .headers = "grpc-status: 8\r\ngrpc-message: larger%20than max\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_MISCONFIGURED, .headers = "grpc-status: 12\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_SERVER_ERROR, .headers = "grpc-status: 13\r\n" },
	{ &otlp_grpc_backend, 200, OUTCOME_MISCONFIGURED, .headers = "grpc-status: 16\r\n",
	  HTTP_INTERRUPTED },

	{ &pyroscope_backend, 422, OUTCOME_TOO_LARGE,
	  "parsing IngestInput-pprof failed decompressed size exceeds maximum allowed size of 9 bytes" },
	{ &pyroscope_backend, 422, OUTCOME_TOO_LARGE, INVALID "exceeds the size limit (" },
	{ &pyroscope_backend, 422, OUTCOME_TOO_MANY_SAMPLES,
	  INVALID "exceeds the samples count limit (" },
	{ &pyroscope_backend, 422, OUTCOME_OUTSIDE_WINDOW,
	  INVALID "is outside of ingestion window (" },
	{ &pyroscope_backend, 422, OUTCOME_REJECTED, INVALID "has 31 label names; limit 30" },
	{ &pyroscope_backend, 422, OUTCOME_REJECTED, "parsing IngestInput-pprof failed EOF" },
	{ &pyroscope_backend, 422, OUTCOME_UNAVAILABLE, PUSH_ERROR "unknown: rpc error" },
	{ &pyroscope_backend, 422, OUTCOME_UNAVAILABLE, PUSH_ERROR "deadline_exceeded: " },

	{ &datadog_backend, 202, OUTCOME_ACCEPTED },
	{ &datadog_backend, 403, OUTCOME_MISCONFIGURED },
	{ &datadog_backend, 500, OUTCOME_SERVER_ERROR },
	{ &datadog_backend, 501, OUTCOME_UNAVAILABLE },
};

static struct export_result classify_case(const struct response_case *source)
{
	struct http_response response = { source->completion, source->status };
	struct export_result result;
	buffer_puts(&response.body, source->body ? source->body : "");
	buffer_puts(&response.headers, source->headers ? source->headers : "");
	source->backend->classify_response(&response, &result);
	http_response_free(&response);
	return result;
}

START_TEST(each_response_has_its_outcome)
{
	ck_assert_int_eq(classify_case(&cases[_i]).outcome, cases[_i].expected);
}
END_TEST

START_TEST(grpc_retry_info_sets_the_delay)
{
	struct response_case source = { &otlp_grpc_backend, 200,
					.headers = "grpc-status: 14\r\n" RETRY_INFO };
	ck_assert_int_eq(classify_case(&source).retry_after_nanos, 7 * SECOND);
}
END_TEST

START_TEST(only_datadog_allows_retrying_a_500)
{
	ck_assert(classify_case(&(struct response_case){ &datadog_backend, 500 }).is_retryable);
	ck_assert(!classify_case(&(struct response_case){ &otlp_http_backend, 500 }).is_retryable);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_response_has_its_outcome, 0, ARRAY_SIZE(cases));
	tcase_add_test(tests, grpc_retry_info_sets_the_delay);
	tcase_add_test(tests, only_datadog_allows_retrying_a_500);
}
