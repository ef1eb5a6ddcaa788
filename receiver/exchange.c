#include "receiver/exchange.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/values.h"
#include "receiver/control.h"
#include "receiver/otlp_export.h"
#include "receiver/pyroscope.h"
#include "receiver/status.h"

/*
 * Many clients read no response until they have sent their body, so that of a refused request is
 * read and discarded, up to this multiple of max_request_size.
 */
static constexpr uint64_t MAX_DISCARD_FACTOR = 4;

static const struct route {
	const char *path;
	request_split_fn *split;
	const char *success_type, *error_type;
	void (*write_error)(struct buffer *out, const struct error *error);
} routes[] = {
	{ "/ingest", pyroscope_split_ingest, "text/plain", "application/json", status_write_json },
	{ "/push.v1.PusherService/Push", pyroscope_split_push, "application/proto",
	  "application/json", status_write_json },
	{ "/v1development/profiles", otlp_split_export, "application/x-protobuf",
	  "application/x-protobuf", status_write_protobuf },
};

struct exchange {
	struct http_server *server;
	struct MHD_Connection *connection;
	struct client *client;
	const struct route *route;
	struct submission submission;
	bool is_admitted; /* until accounts_end_request() */
	struct buffer body;
	uint64_t received_size;
	struct error error;
};

static const char *get_value(const struct exchange *exchange, enum MHD_ValueKind kind,
			     const char *key)
{
	const char *value =
		http_library.MHD_lookup_connection_value(exchange->connection, kind, key);
	return value ? value : "";
}

static text_t get_header(const struct exchange *exchange, const char *name)
{
	return text_from_string(get_value(exchange, MHD_HEADER_KIND, name));
}

static uint64_t get_declared_size(const struct exchange *exchange)
{
	uint64_t size;
	return parse_count(get_header(exchange, "Content-Length").data, &size) ? size : 0;
}

static const char *get_tenant(const struct exchange *exchange)
{
	return exchange->submission.account ? exchange->submission.account->tenant : "";
}

static bool set_client_state(struct exchange *exchange, enum client_state state)
{
	return client_set_state(&exchange->server->clients, exchange->client, state,
				get_tenant(exchange));
}

/* The SDKs keep a path in their server's address as a prefix. */
static int select_route(struct exchange *exchange, const char *path, const char *method)
{
	for (size_t i = 0; i < ARRAY_SIZE(routes); i++) {
		if (!text_ends_with(text_from_string(path), text_from_string(routes[i].path)))
			continue;
		exchange->route = &routes[i];
		if (strcmp(method, "POST") == 0)
			return 0;
		return error_set(&exchange->error, EBADRQC, "%s takes POST, not %.20s",
				 routes[i].path, method);
	}
	return error_set(&exchange->error, ENOENT, "the path %.100s is not one of %s, %s and %s",
			 path, routes[0].path, routes[1].path, routes[2].path);
}

static int check_size(struct exchange *exchange, uint64_t size)
{
	uint64_t max_size = exchange->submission.limits.max_request_size;
	if (size <= max_size)
		return 0;
	return error_set(&exchange->error, E2BIG,
			 "the body exceeds the max_request_size of %" PRIu64 " bytes", max_size);
}

static int check_client(struct exchange *exchange)
{
	if (exchange->client->is_excess)
		return error_set(&exchange->error, EAGAIN,
				 "the receiver is at its max_http_connections of %" PRIu64,
				 exchange->submission.limits.max_http_connections);
	/* Otherwise any web page could write to a receiver that has no tokens. */
	if (get_header(exchange, "Origin").size)
		return error_set(
			&exchange->error, EPERM,
			"requests from browsers, which have an Origin header, are refused");
	return 0;
}

static int admit_request(struct exchange *exchange, const char *path, const char *method)
{
	struct submission *submission = &exchange->submission;
	struct account_table *accounts = &exchange->server->submitter.accounts;
	int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) + submission->limits.max_request_wait;
	int err = select_route(exchange, path, method);
	if (!err)
		err = check_client(exchange);
	if (!err)
		err = accounts_authenticate(accounts, get_header(exchange, "Authorization"),
					    &submission->account, &exchange->error);
	if (!err)
		err = check_size(exchange, get_declared_size(exchange));
	if (!err)
		err = accounts_begin_request(accounts, submission->account, deadline,
					     &exchange->error);
	exchange->is_admitted = !err;
	submission->remaining_wait = MAX(deadline - clock_get_nanos(CLOCK_MONOTONIC), 0);
	return err;
}

static void release_body(struct exchange *exchange)
{
	buffer_free(&exchange->body);
	if (exchange->is_admitted)
		accounts_end_request(&exchange->server->submitter.accounts,
				     exchange->submission.account);
	exchange->is_admitted = false;
}

static bool should_close(const struct exchange *exchange)
{
	return !exchange->submission.account || atomic_load(&exchange->server->is_draining);
}

static void add_error_headers(const struct exchange *exchange, struct MHD_Response *response)
{
	const struct http_status *status = status_from_error(&exchange->error);
	char seconds[24];
	snprintf(seconds, sizeof(seconds), "%" PRId64,
		 MAX(exchange->submission.retry_delay, 0) / SECOND + 1);
	if (status_is_retryable(status))
		http_library.MHD_add_response_header(response, "Retry-After", seconds);
	else if (status->http_code == MHD_HTTP_UNAUTHORIZED)
		http_library.MHD_add_response_header(response, "WWW-Authenticate",
						     "Bearer, Basic realm=\"stackpipe\"");
	else if (status->http_code == MHD_HTTP_METHOD_NOT_ALLOWED)
		http_library.MHD_add_response_header(response, "Allow", "POST");
}

static enum MHD_Result send_response(struct exchange *exchange)
{
	const struct error *error = &exchange->error;
	const struct route *route = exchange->route;
	release_body(exchange);
	control_report(exchange->server->control, get_tenant(exchange), error);
	set_client_state(exchange, CLIENT_RESPONDING);

	struct buffer body = {};
	if (error->code)
		route->write_error(&body, error);
	struct MHD_Response *response = http_library.MHD_create_response_from_buffer(
		body.size, body.data, MHD_RESPMEM_MUST_COPY);
	buffer_free(&body);
	if (!response)
		return MHD_NO;
	http_library.MHD_add_response_header(response, "Content-Type",
					     error->code ? route->error_type : route->success_type);
	if (error->code)
		add_error_headers(exchange, response);
	if (should_close(exchange))
		http_library.MHD_add_response_header(response, "Connection", "close");
	enum MHD_Result result = http_library.MHD_queue_response(
		exchange->connection,
		error->code ? status_from_error(error)->http_code : MHD_HTTP_OK, response);
	http_library.MHD_destroy_response(response);
	return result;
}

static bool is_too_large_to_discard(const struct exchange *exchange, uint64_t size)
{
	return size > MAX_DISCARD_FACTOR * exchange->submission.limits.max_request_size;
}

static enum MHD_Result handle_headers(struct exchange *exchange, const char *path,
				      const char *method)
{
	if (!set_client_state(exchange, CLIENT_PROCESSING))
		return MHD_NO;
	uint64_t declared_size = get_declared_size(exchange);
	if (!admit_request(exchange, path, method))
		buffer_reserve(&exchange->body, MIN(declared_size, MIB));
	else if (get_header(exchange, "Expect").size ||
		 is_too_large_to_discard(exchange, declared_size))
		return send_response(exchange);
	set_client_state(exchange, CLIENT_RECEIVING);
	return MHD_YES;
}

static enum MHD_Result handle_body_chunk(struct exchange *exchange, text_t chunk)
{
	exchange->received_size += chunk.size;
	if (!exchange->error.code && !check_size(exchange, exchange->received_size) &&
	    !buffer_append_text(&exchange->body, chunk))
		error_record(&exchange->error, ENOMEM, "out of memory");
	if (exchange->error.code)
		release_body(exchange);
	if (!is_too_large_to_discard(exchange, exchange->received_size))
		return MHD_YES;
	control_report(exchange->server->control, get_tenant(exchange), &exchange->error);
	return MHD_NO;
}

static struct http_request describe_request(const struct exchange *exchange)
{
	const enum MHD_ValueKind query = MHD_GET_ARGUMENT_KIND;
	return (struct http_request){
		.content_type = get_header(exchange, "Content-Type"),
		.content_encoding = get_header(exchange, "Content-Encoding"),
		.body = buffer_get_text(&exchange->body),
		.query = { .name = get_value(exchange, query, "name"),
			   .format = get_value(exchange, query, "format"),
			   .from = get_value(exchange, query, "from"),
			   .until = get_value(exchange, query, "until"),
			   .spy_name = get_value(exchange, query, "spyName"),
			   .sample_rate = get_value(exchange, query, "sampleRate"),
			   .units = get_value(exchange, query, "units") },
	};
}

static enum MHD_Result handle_body_end(struct exchange *exchange)
{
	if (!set_client_state(exchange, CLIENT_PROCESSING))
		return MHD_NO;
	if (!exchange->error.code) {
		exchange->submission.request = describe_request(exchange);
		exchange->submission.split = exchange->route->split;
		(void)!submit_request(&exchange->server->submitter, &exchange->submission,
				      &exchange->error);
	}
	return send_response(exchange);
}

static struct exchange *create_exchange(struct http_server *server,
					struct MHD_Connection *connection)
{
	struct client *client =
		http_library
			.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;
	struct exchange *exchange = client ? malloc(sizeof(*exchange)) : nullptr;
	if (exchange)
		*exchange = (struct exchange){ server, connection, client, &routes[0],
					       .submission.limits = accounts_get_limits(
						       &server->submitter.accounts) };
	return exchange;
}

enum MHD_Result exchange_on_request(void *server, struct MHD_Connection *connection,
				    const char *path, const char *method, const char *,
				    const char *data, size_t *data_size, void **state)
{
	if (!*state) {
		*state = create_exchange(server, connection);
		return *state ? handle_headers(*state, path, method) : MHD_NO;
	}
	text_t chunk = { data, *data_size };
	*data_size = 0;
	return chunk.size ? handle_body_chunk(*state, chunk) : handle_body_end(*state);
}

void exchange_on_completion(void *, struct MHD_Connection *, void **state,
			    enum MHD_RequestTerminationCode code)
{
	struct exchange *exchange = *state;
	if (!exchange)
		return;
	release_body(exchange);
	set_client_state(exchange,
			 code == MHD_REQUEST_TERMINATED_COMPLETED_OK ? CLIENT_IDLE : CLIENT_CLOSED);
	free(exchange);
	*state = nullptr;
}
