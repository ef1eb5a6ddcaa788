/* The receiver's parsing of a request: its query, its multipart body and its protobuf envelopes. */
#include "fuzz/consume.h"
#include "producer/readers/reader.h"
#include "receiver/otlp_export.h"
#include "receiver/pyroscope.h"
#include "receiver/status.h"

static int read_upload(struct request_parser *, const struct upload *upload, struct error *error)
{
	struct upload_reader reader = {};
	struct stackpipe_writer *writer = stackpipe_writer_new();
	int err = upload_read(&reader, upload, writer, 1800000000 * SECOND, error);
	if (!err && !stackpipe_commit(writer, &reader.reader.info)) {
		size_t size;
		const void *raw = stackpipe_writer_bytes(writer, &size);
		upload_compute_id(upload, reader.reader.info.time_nanos, reader.reader.info.id);
		normalize_and_use(raw, size, encode_chosen_format);
	}
	stackpipe_writer_free(writer);
	reader_free(&reader.reader);
	return err;
}

static const char *take_string(text_t *rest)
{
	return memchr(rest->data, '\0', rest->size) ? text_cut(rest, '\0').data : "";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static request_split_fn *const routes[] = { pyroscope_split_ingest, pyroscope_split_push,
						    otlp_split_export };
	if (!size)
		return -1;
	struct http_request request = { .body = { (const char *)data + 1, size - 1 } };
	struct ingest_query *query = &request.query;
	query->name = query->spy_name = query->format = take_string(&request.body);
	query->until = take_string(&request.body);
	query->units = take_string(&request.body);
	query->from = "1799999990";
	query->sample_rate = "100";
	request.content_type = text_from_string(take_string(&request.body));
	request.content_encoding = data[0] & 0x80 ? TEXT("gzip") : TEXT("");

	struct request_parser parser = { read_upload, .max_decompressed_size = 256 * KIB };
	struct error error = {};
	struct buffer response = {};
	if (request_parse(&parser, &request, routes[data[0] % ARRAY_SIZE(routes)], &error)) {
		REQUIRE(*error.message);
		status_write_json(&response, &error);
		status_write_protobuf(&response, &error);
	}
	buffer_free(&response);
	request_parser_free(&parser);
	return 0;
}
