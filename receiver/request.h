/* A complete HTTP request, and the state of splitting it into uploads. */
#pragma once

#include "receiver/upload.h"

constexpr uint32_t MAX_UPLOADS_PER_REQUEST = 4096;

/* Each text is empty if the request lacks it. */
struct http_request {
	text_t content_type, content_encoding, body;
	struct ingest_query {
		const char *name, *format, *from, *until, *spy_name, *sample_rate, *units;
	} query; /* decoded, and never nullptr */
};

/* Reuses its memory for each request. */
struct request_parser {
	/* Set by the owner. An error of `submit` ends the request. */
	int (*submit)(struct request_parser *parser, const struct upload *upload,
		      struct error *error);
	uint64_t max_decompressed_size;

	uint64_t decompressed_size; /* of the current request */
	uint32_t upload_count;
	struct buffer body, part, envelope;
	struct json json;
};

/* Splits the decompressed `request`, and passes each upload to request_submit(). */
typedef int request_split_fn(struct request_parser *parser, const struct http_request *request,
			     struct error *error);

/* Undoes the request's Content-Encoding, and calls `split`. */
[[nodiscard]] int request_parse(struct request_parser *parser, const struct http_request *request,
				request_split_fn *split, struct error *error);

/* If `*content` is compressed, decompresses it into `out`, and points it there. */
[[nodiscard]] int request_decompress(struct request_parser *parser, text_t *content,
				     struct buffer *out, struct error *error);

[[nodiscard]] int request_submit(struct request_parser *parser, const struct upload *upload,
				 struct error *error);

void request_parser_free(struct request_parser *parser);

/* Whether `header` has the value `expected`, apart from letter case and parameters. */
bool header_has_value(text_t header, const char *expected);
