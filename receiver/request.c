#include "receiver/request.h"

#include <inttypes.h>
#include <strings.h>

bool header_has_value(text_t header, const char *expected)
{
	text_t value = text_trim(text_cut(&header, ';'));
	return value.size == strlen(expected) && strncasecmp(value.data, expected, value.size) == 0;
}

static int check_decompressed_size(const struct request_parser *parser, struct error *error)
{
	if (parser->decompressed_size <= parser->max_decompressed_size)
		return 0;
	return error_set(error, E2BIG,
			 "the request exceeds the max_decompressed_size of %" PRIu64 " bytes",
			 parser->max_decompressed_size);
}

int request_decompress(struct request_parser *parser, text_t *content, struct buffer *out,
		       struct error *error)
{
	if (!compression_detect_format(*content))
		return 0;
	parser->decompressed_size -= content->size;
	uint64_t max_size = parser->max_decompressed_size -
			    MIN(parser->decompressed_size, parser->max_decompressed_size);
	int err = decompress_all(out, *content, max_size, error);
	*content = buffer_get_text(out);
	parser->decompressed_size += err == -EFBIG ? max_size + 1 : out->size;
	return err == -EFBIG ? check_decompressed_size(parser, error) : err;
}

static int decode_body(struct request_parser *parser, struct http_request *request,
		       struct error *error)
{
	text_t encoding = request->content_encoding;
	if (!encoding.size || header_has_value(encoding, "identity"))
		return check_decompressed_size(parser, error);
	if (!header_has_value(encoding, "gzip") && !header_has_value(encoding, "zstd") &&
	    !header_has_value(encoding, "lz4"))
		return error_set(
			error, ENOTSUP,
			"Content-Encoding \"%.*s\" is not supported: use gzip, zstd or lz4",
			TEXT_ARGS(encoding));
	if (request->body.size && !compression_detect_format(request->body))
		return error_set(error, EINVAL, "the body is not in its Content-Encoding \"%.*s\"",
				 TEXT_ARGS(encoding));
	return request_decompress(parser, &request->body, &parser->body, error);
}

int request_parse(struct request_parser *parser, const struct http_request *request,
		  request_split_fn *split, struct error *error)
{
	struct http_request decoded = *request;
	parser->decompressed_size = request->body.size;
	parser->upload_count = 0;
	int err = decode_body(parser, &decoded, error);
	return err ? err : split(parser, &decoded, error);
}

int request_submit(struct request_parser *parser, const struct upload *upload, struct error *error)
{
	if (error->code)
		return error->code;
	if (++parser->upload_count > MAX_UPLOADS_PER_REQUEST)
		return error_set(error, E2BIG, "the request has more profiles than the limit of %u",
				 MAX_UPLOADS_PER_REQUEST);
	return parser->submit(parser, upload, error);
}

void request_parser_free(struct request_parser *parser)
{
	buffer_free(&parser->body);
	buffer_free(&parser->part);
	buffer_free(&parser->envelope);
	json_free(&parser->json);
	parser->json = (struct json){};
}
