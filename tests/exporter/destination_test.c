#include "exporter/destination.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "exporter/redaction.h"
#include "support/suite.h"

static struct arena arena;
static struct destination destination;

static void parse_valid(const char *text)
{
	struct error error = {};
	destination_free(&destination);
	ck_assert_msg(!destination_parse(&destination, text, &arena, &error), "%s", error.message);
}

static const struct {
	const char *text, *expected_url;
	bool is_loopback;
} valid_cases[] = {
	{ "http://host", "http://host/v1development/profiles" },
	{ "HTTPS://u:p@host:1/in/?q=1", "https://host:1/in/" },
	{ "http://127.0.0.2:1/", "http://127.0.0.2:1/v1development/profiles", true },
	{ "http://127.example.com/a", "http://127.example.com/a" },
	{ "http://[::1]:1/a", "http://[::1]:1/a", true },
	{ "grpcs://host",
	  "https://host/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export" },
	{ "pyroscope+http://localhost/prefix/", "http://localhost/prefix/ingest", true },
	{ "pyroscope+https://host/ingest", "https://host/ingest" },
	{ "datadog+http://host", "http://host/profiling/v1/input" },
	{ "datadog+https://host/api/v2/profile/", "https://host/api/v2/profile" },
	{ "datadog+unix:///tmp/a%20b", "http://localhost/profiling/v1/input", true },
};

START_TEST(each_url_has_its_endpoint)
{
	parse_valid(valid_cases[_i].text);
	ck_assert_str_eq(destination.url, valid_cases[_i].expected_url);
	ck_assert_int_eq(destination.is_loopback, valid_cases[_i].is_loopback);
}
END_TEST

static const char *const invalid_cases[][2] = {
	{ "ftp://u:secret@host", "datadog+unix://" },
	{ "http:host", "expected otlp, or a URL" },
	{ "http://", "host is missing" },
	{ "http://u:secret/x@host", "percent-encode" },
	{ "http://u:#secret@host", "setting 1 after the '#'" },
	{ "datadog+unix://relative", "absolute socket path" },
	{ "http://host#timeout=5", "timeout cannot be '5'" },
	{ "http://host#concurrency=0", "concurrency cannot be '0'" },
	{ "http://host#concurrency=257", "concurrency cannot be '257'" },
	{ "http://host#header=A:secret%0aB:c", "on one line" },
	{ "http://host#header=A:b&key=/nonexistent/key", "/nonexistent/key: No such file" },
};

START_TEST(each_error_names_its_cause_and_no_secret)
{
	struct error error = {};
	ck_assert_int_lt(destination_parse(&destination, invalid_cases[_i][0], &arena, &error), 0);
	ck_assert_msg(strstr(error.message, invalid_cases[_i][1]), "%s", error.message);
	ck_assert_ptr_null(strstr(error.message, "secret"));
}
END_TEST

START_TEST(settings_override_the_environment)
{
	setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "HTTPS://host", true);
	setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "gRPC", true);
	setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "250", true);
	setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "NONE", true);
	parse_valid("otlp");
	ck_assert_str_eq(destination.name, "grpcs://host");
	ck_assert_int_eq(destination.timeout_nanos, 250 * MILLISECOND);
	ck_assert(!destination.is_compressed);
	parse_valid("otlp#timeout=2s&compression=gzip");
	ck_assert_int_eq(destination.timeout_nanos, 2 * SECOND);
	ck_assert(destination.is_compressed);
}
END_TEST

static uint64_t hash_identity(const char *text, const char *tenant)
{
	parse_valid(text);
	return destination_hash_identity(&destination, tenant);
}

START_TEST(the_spool_identity_ignores_only_credentials)
{
	uint64_t hash = hash_identity("http://host/a", nullptr);
	ck_assert_uint_eq(hash_identity("http://u:p@host/a?token=1#header=A:b", nullptr), hash);
	ck_assert_uint_ne(hash_identity("http://host/a", "tenant"), hash);
	ck_assert_uint_ne(hash_identity("http://host/a#name=b", nullptr), hash);
	ck_assert_uint_ne(hash_identity("datadog+http://host/a", nullptr), hash);
	ck_assert_uint_ne(hash_identity("datadog+unix:///a", nullptr),
			  hash_identity("datadog+unix:///b", nullptr));
}
END_TEST

/* Rewrites the header file, and checks the header that is then in effect. */
static void check_rewrite(int fd, const char *content, const char *expected, bool is_valid)
{
	struct error error = {};
	struct buffer headers = {};
	ck_assert_int_eq(ftruncate(fd, 0), 0);
	ck_assert_int_eq(pwrite(fd, content, strlen(content), 0), (ssize_t)strlen(content));
	ck_assert_uint_eq(credentials_refresh(&destination.credentials, &error), is_valid);
	ck_assert_int_eq(!error.code, is_valid);
	credentials_append_headers(&destination.credentials, &headers);
	ck_assert_str_eq(headers.data, expected);
	buffer_free(&headers);
}

START_TEST(a_header_file_is_reread_unless_it_is_incomplete)
{
	char path[] = "/tmp/stackpipe-headers-XXXXXX", text[100];
	int fd = mkstemp(path);
	snprintf(text, sizeof(text), "http://host#header_file=%s", path);
	parse_valid(text);
	check_rewrite(fd, "Key: one", "Key: one", true);
	check_rewrite(fd, "Key: two", "Key: two", true);
	check_rewrite(fd, "", "Key: two", false);
	check_rewrite(fd, "Ke", "Key: two", false);
	check_rewrite(fd, "\xef\xbb\xbf# comment\r\n\r\n Key : three \r\n", "Key: three", true);
	unlink(path);
	close(fd);
}
END_TEST

START_TEST(secrets_are_redacted_even_when_truncated)
{
	char message[] = "Basic dXNlcg== password, query-token and header-to";
	parse_valid("http://me:password@host?t=query-token");
	redact_secrets(message, &destination, TEXT("Key: Bearer header-token\0"));
	ck_assert_str_eq(message, "Basic ******** ********, *********** and *********");
}
END_TEST

START_TEST(a_failed_allocation_is_an_error)
{
	for (long nth = 1;; nth++) {
		struct arena own_arena = {};
		struct error error = {};
		fail_allocation(nth);
		int err = destination_parse(&destination, "http://u:p@host?q#header=A:b",
					    &own_arena, &error);
		bool has_failed = allocation_has_failed();
		fail_allocation(0);
		destination_free(&destination);
		arena_free(&own_arena);
		ck_assert_int_eq(err, has_failed ? -ENOMEM : 0);
		if (!has_failed)
			break;
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_url_has_its_endpoint, 0, ARRAY_SIZE(valid_cases));
	tcase_add_loop_test(tests, each_error_names_its_cause_and_no_secret, 0,
			    ARRAY_SIZE(invalid_cases));
	tcase_add_test(tests, settings_override_the_environment);
	tcase_add_test(tests, the_spool_identity_ignores_only_credentials);
	tcase_add_test(tests, a_header_file_is_reread_unless_it_is_incomplete);
	tcase_add_test(tests, secrets_are_redacted_even_when_truncated);
	tcase_add_test(tests, a_failed_allocation_is_an_error);
}
