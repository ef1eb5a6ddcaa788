#include "receiver/status.h"

#include "base/json_writer.h"
#include "receiver/wire.h"

enum {
	STATUS_CODE = 1,
	STATUS_MESSAGE = 2
};

/* The first is also for every errno that is not listed. */
static const struct http_status statuses[] = {
	{ EINVAL, 400, FAILURE_INVALID, 3, "invalid_argument" },
	{ EACCES, 401, FAILURE_UNAUTHORIZED, 16, "unauthenticated" },
	{ EPERM, 403, FAILURE_UNAUTHORIZED, 7, "permission_denied" },
	{ ENOENT, 404, FAILURE_INVALID, 5, "not_found" },
	{ EBADRQC, 405, FAILURE_INVALID, 12, "unimplemented" },
	{ ETIME, 408, FAILURE_TIMEOUT, 4, "deadline_exceeded" },
	{ E2BIG, 413, FAILURE_TOO_LARGE, 8, "resource_exhausted" },
	{ ENOTSUP, 415, FAILURE_INVALID, 12, "unimplemented" },
	{ EDQUOT, 429, FAILURE_THROTTLED, 8, "resource_exhausted" },
	{ EAGAIN, 503, FAILURE_UNAVAILABLE, 14, "unavailable" },
	{ ENOMEM, 503, FAILURE_UNAVAILABLE, 14, "unavailable" },
};

const struct http_status *status_from_error(const struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(statuses); i++) {
		if (statuses[i].error_code == -error->code)
			return &statuses[i];
	}
	return &statuses[0];
}

void status_write_protobuf(struct buffer *out, const struct error *error)
{
	struct buffer message = {};
	utf8_repair(&message, text_from_string(error->message));
	wire_append_varint(out, STATUS_CODE << 3 | WIRE_VARINT);
	wire_append_varint(out, status_from_error(error)->rpc_code);
	wire_append_bytes(out, STATUS_MESSAGE, buffer_get_text(&message));
	buffer_free(&message);
}

void status_write_json(struct buffer *out, const struct error *error)
{
	struct buffer message = {};
	utf8_repair(&message, text_from_string(error->message));
	struct json_writer json = { out };
	json_begin_object(&json, nullptr);
	json_write_string(&json, "code", status_from_error(error)->rpc_name);
	json_write_text(&json, "message", buffer_get_text(&message));
	json_end_object(&json);
	buffer_puts(out, "\n");
	buffer_free(&message);
}
