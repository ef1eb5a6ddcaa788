/* HTTP requests and responses as plain data, so that back ends do not depend on libcurl. */
#pragma once

#include "base/text.h"
#include "base/vector.h"

static constexpr size_t HTTP_MAX_RESPONSE_SIZE = 4 * MIB;

struct http_form_part {
	const char *name, *file_name, *content_type;
	text_t content;
};

/* A zeroed request is empty. */
struct http_request {
	struct buffer query;   /* NUL-terminated strings: a key, its unescaped value, and so on */
	struct buffer headers; /* NUL-terminated "Name: value" strings */
	text_t body;
	VECTOR(struct http_form_part) form; /* if not empty, sent in place of `body` */
	struct buffer storage;		    /* for bytes that `body` or `form` point to */
};

enum http_completion {
	HTTP_COMPLETE,
	HTTP_INTERRUPTED,	 /* connection failure or timeout */
	HTTP_INVALID_SETTINGS,	 /* TLS verification, a TLS file or the URL */
	HTTP_RESPONSE_TOO_LARGE, /* over HTTP_MAX_RESPONSE_SIZE */
};

struct http_response {
	enum http_completion completion;
	long status; /* 0 if none arrived */
	int64_t retry_after_nanos;
	struct buffer headers; /* as received, followed by the trailers */
	struct buffer body;
	char error[256]; /* why the response is incomplete */
};

void http_request_add_query(struct http_request *request, const char *key, text_t value);
void http_request_add_header(struct http_request *request, const char *name, const char *value);

/* Whether an allocation failed while `request` was built. */
bool http_request_has_failed(const struct http_request *request);

/* Leaves `request` empty. */
void http_request_free(struct http_request *request);

/* Returns the value of the last header or trailer called `name`, or an empty text. */
text_t http_response_find_header(const struct http_response *response, const char *name);

/* Leaves `response` zeroed. */
void http_response_free(struct http_response *response);
