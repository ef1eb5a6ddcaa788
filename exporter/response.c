#include "exporter/response.h"

#include <strings.h>

static enum outcome classify_error_status(long status, text_t detail)
{
	switch (status) {
	case 400:
		/* The Collector reports its size limit with this status. */
		return text_contains(detail, TEXT("body too large")) ? OUTCOME_TOO_LARGE
								     : OUTCOME_CLIENT_ERROR;
	case 413:
		return OUTCOME_TOO_LARGE;
	case 414: /* the URL holds the profile's tags */
	case 422:
		return OUTCOME_CLIENT_ERROR;
	case 500:
		return OUTCOME_SERVER_ERROR;
	case 408:
	case 425:
	case 429:
		return OUTCOME_UNAVAILABLE;
	case 501:
	case 505:
	case 511:
		return OUTCOME_MISCONFIGURED;
	default:
		return status > 500 ? OUTCOME_UNAVAILABLE : OUTCOME_MISCONFIGURED;
	}
}

/* A sign-in page, or a web application's fallback route, responds 200 and stores nothing. */
static bool is_html_document(text_t body)
{
	static const char *const prefixes[] = { "<!doctype html", "<html" };
	body = text_trim(body);
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		size_t length = strlen(prefixes[i]);
		if (body.size >= length && strncasecmp(body.data, prefixes[i], length) == 0)
			return true;
	}
	return false;
}

void response_classify(const struct http_response *response, text_t detail,
		       struct export_result *result)
{
	long status = response->status;
	*result = (struct export_result){ .retry_after_nanos = response->retry_after_nanos };
	detail = text_trim(detail);
	/* An error status counts even if the server then closed the connection during the upload.
	 */
	if (status >= 300)
		result_set(result, classify_error_status(status, detail), "HTTP %ld%s%.*s", status,
			   detail.size ? ": " : "", (int)detail.size, detail.data);
	else if (response->completion == HTTP_RESPONSE_TOO_LARGE)
		result_set(result, OUTCOME_MISCONFIGURED,
			   "HTTP %ld: the response exceeds the limit of %zu MiB", status,
			   HTTP_MAX_RESPONSE_SIZE / MIB);
	else if (response->completion == HTTP_INVALID_SETTINGS)
		result_set(result, OUTCOME_MISCONFIGURED, "%s", response->error);
	else if (response->completion == HTTP_INTERRUPTED)
		result_set(result, OUTCOME_UNREACHABLE, "%s", response->error);
	else if (is_html_document(buffer_get_text(&response->body)))
		result_set(
			result, OUTCOME_MISCONFIGURED,
			"HTTP %ld: the response is an HTML page, so the URL is not a profile receiver",
			status);
}
