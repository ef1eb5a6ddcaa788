#include "exporter/http_client.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define LIBCURL_NAME "libcurl.so.4"

/* The kernel otherwise takes megabytes at once, which hides a slow link's progress. */
static constexpr int MAX_UNSENT_SIZE = 16 * KIB;

/* clang-format off */
#define LIBCURL_FUNCTIONS(each) \
	each(easy_init) each(easy_cleanup) each(easy_reset) each(easy_setopt) each(easy_getinfo) \
	each(easy_strerror) each(easy_escape) each(free) each(slist_append) each(slist_free_all) \
	each(mime_init) each(mime_addpart) each(mime_name) each(mime_filename) each(mime_type) \
	each(mime_data) each(mime_free) each(multi_init) each(multi_cleanup) each(multi_setopt) \
	each(multi_add_handle) each(multi_remove_handle) each(multi_perform) each(multi_poll) \
	each(multi_info_read) each(multi_strerror)
/* clang-format on */

static struct {
#define DECLARE_FUNCTION(name) typeof(curl_##name) *name;
	LIBCURL_FUNCTIONS(DECLARE_FUNCTION)
} curl;

/* libcurl's state for one transfer at a time. */
struct slot {
	struct http_transfer *transfer; /* nullptr while the slot is free */
	CURL *handle;
	struct curl_slist *headers;
	curl_mime *form;
	curl_off_t uploaded_size;
	int64_t deadline; /* extended whenever `uploaded_size` grows */
};

struct http_client {
	const struct destination *destination;
	CURLM *multi;
	/* Deadlines are compared with this, so that time spent encoding causes no timeout. */
	int64_t advanced_at;
	size_t slot_count;
	struct slot slots[];
};

static int load_libcurl(struct error *error)
{
	void *library = dlopen(LIBCURL_NAME, RTLD_NOW);
	bool is_loaded = library;
#define LOAD_FUNCTION(name) is_loaded = is_loaded && (curl.name = dlsym(library, "curl_" #name));
	LIBCURL_FUNCTIONS(LOAD_FUNCTION)
	return is_loaded ? 0 : error_set(error, ELIBACC, "exporting needs libcurl: %s", dlerror());
}

int http_client_new(struct http_client **result, const struct destination *destination,
		    struct error *error)
{
	int err = load_libcurl(error);
	if (err)
		return err;
	struct http_client *client =
		calloc(1, sizeof(*client) + destination->concurrency * sizeof(struct slot));
	if (!client || !(client->multi = curl.multi_init())) {
		free(client);
		return error_set_no_memory(error);
	}
	client->destination = destination;
	client->slot_count = destination->concurrency;
	/* With one request on each connection, a stalled request cannot stall the others. */
	curl.multi_setopt(client->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
	curl.multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)destination->concurrency);
	*result = client;
	return 0;
}

static void release_slot(struct http_client *client, struct slot *slot)
{
	curl.multi_remove_handle(client->multi, slot->handle);
	curl.easy_reset(slot->handle);
	curl.mime_free(slot->form);
	curl.slist_free_all(slot->headers);
	*slot = (struct slot){ .handle = slot->handle };
}

void http_client_free(struct http_client *client)
{
	if (!client)
		return;
	for (size_t i = 0; i < client->slot_count && client->slots[i].handle; i++) {
		release_slot(client, &client->slots[i]);
		curl.easy_cleanup(client->slots[i].handle);
	}
	curl.multi_cleanup(client->multi);
	free(client);
}

void http_transfer_free(struct http_transfer *transfer)
{
	http_response_free(&transfer->response);
	buffer_free(&transfer->credential_headers);
}

/* Callbacks */

static size_t append_response_data(struct http_response *response, struct buffer *buffer,
				   const char *data, size_t size)
{
	if (buffer->size + size > HTTP_MAX_RESPONSE_SIZE) {
		response->completion = HTTP_RESPONSE_TOO_LARGE;
		return 0;
	}
	return buffer_append(buffer, data, size) ? size : 0;
}

static size_t receive_body(const char *data, size_t item_size, size_t item_count, void *user)
{
	struct http_response *response = user;
	return append_response_data(response, &response->body, data, item_size * item_count);
}

/* Receives trailers too. */
static size_t receive_header(const char *data, size_t item_size, size_t item_count, void *user)
{
	struct http_response *response = user;
	return append_response_data(response, &response->headers, data, item_size * item_count);
}

static int configure_socket(void *, curl_socket_t socket, curlsocktype)
{
	/* This fails for a Unix socket, whose buffer is small anyway. */
	setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ MAX_UNSENT_SIZE }, sizeof(int));
	return CURL_SOCKOPT_OK;
}

/* Requests. The functions that return a bool return false if memory ran out. */

#define SET_OPTION(slot, option, value) curl.easy_setopt((slot)->handle, CURLOPT_##option, value)

static bool set_url(struct slot *slot, const struct destination *destination, text_t query)
{
	struct buffer url = {};
	bool has_query = *destination->query;
	buffer_printf(&url, "%s%s%s", destination->url, has_query ? "?" : "", destination->query);
	for (; query.size; has_query = true) {
		const char *key = text_cut(&query, '\0').data;
		char *value = curl.easy_escape(slot->handle, text_cut(&query, '\0').data, 0);
		url.failed |= !value;
		buffer_printf(&url, "%c%s=%s", has_query ? '&' : '?', key, value ? value : "");
		curl.free(value);
	}
	bool is_set = buffer_get_string(&url) && !SET_OPTION(slot, URL, url.data);
	buffer_free(&url);
	return is_set;
}

static bool append_header(struct slot *slot, const char *header)
{
	struct curl_slist *list = curl.slist_append(slot->headers, header);
	if (list)
		slot->headers = list;
	return list;
}

static bool has_header_like(text_t list, const char *header)
{
	while (list.size) {
		if (strncasecmp(text_cut(&list, '\0').data, header, strcspn(header, ":") + 1) == 0)
			return true;
	}
	return false;
}

/* A configured header replaces the back end's header of the same name. */
static bool set_headers(struct slot *slot, text_t configured, text_t defaults)
{
	bool is_set = append_header(slot, "Expect:");
	for (text_t rest = configured; is_set && rest.size;)
		is_set = append_header(slot, text_cut(&rest, '\0').data);
	while (is_set && defaults.size) {
		const char *header = text_cut(&defaults, '\0').data;
		is_set = has_header_like(configured, header) || append_header(slot, header);
	}
	return is_set && !SET_OPTION(slot, HTTPHEADER, slot->headers);
}

static bool set_body(struct slot *slot, const struct http_request *request)
{
	if (vector_is_empty(&request->form))
		return !SET_OPTION(slot, POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size) &&
		       !SET_OPTION(slot, POSTFIELDS, request->body.data);

	slot->form = curl.mime_init(slot->handle);
	VECTOR_FOR_EACH(source, &request->form) {
		curl_mimepart *part = curl.mime_addpart(slot->form);
		if (!part || curl.mime_name(part, source->name) ||
		    curl.mime_filename(part, source->file_name) ||
		    curl.mime_type(part, source->content_type) ||
		    curl.mime_data(part, source->content.data, source->content.size))
			return false;
	}
	return !SET_OPTION(slot, MIMEPOST, slot->form);
}

/*
 * libcurl reuses a connection or a TLS session only if the certificates are equal. It compares
 * blobs by content, but files only by path, so with blobs a rotation takes effect at once.
 */
static bool set_pem(struct slot *slot, CURLoption option, text_t pem)
{
	struct curl_blob blob = { (void *)pem.data, pem.size, CURL_BLOB_COPY };
	return !pem.size || !curl.easy_setopt(slot->handle, option, &blob);
}

/* libcurl verifies certificates and follows no redirect by default. */
static bool set_authentication(struct slot *slot, const struct destination *destination)
{
	const struct credentials *credentials = &destination->credentials;
	text_t authority = credentials_get_pem(credentials, CREDENTIAL_CA);
	if (authority.size) {
		SET_OPTION(slot, CAINFO, nullptr);
		SET_OPTION(slot, CAPATH, nullptr);
	}
	return set_pem(slot, CURLOPT_CAINFO_BLOB, authority) &&
	       set_pem(slot, CURLOPT_SSLCERT_BLOB,
		       credentials_get_pem(credentials, CREDENTIAL_CERTIFICATE)) &&
	       set_pem(slot, CURLOPT_SSLKEY_BLOB,
		       credentials_get_pem(credentials, CREDENTIAL_KEY)) &&
	       !SET_OPTION(slot, USERPWD, destination->user);
}

static bool set_transport(struct slot *slot, const struct destination *destination)
{
	SET_OPTION(slot, NOSIGNAL, 1L);
	SET_OPTION(slot, SOCKOPTFUNCTION, configure_socket);
	SET_OPTION(slot, SUPPRESS_CONNECT_HEADERS, 1L);
	if (destination->backend->requires_http2) {
		SET_OPTION(slot, HTTP_VERSION,
			   (long)(destination->is_secure ? CURL_HTTP_VERSION_2TLS
							 : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE));
		/* A proxy forwards a plain request with HTTP/1.1. */
		SET_OPTION(slot, HTTPPROXYTUNNEL, 1L);
		/* libcurl 7.88 fails the second request on a cleartext HTTP/2 connection. */
		SET_OPTION(slot, FORBID_REUSE, (long)!destination->is_secure);
	}
	return !SET_OPTION(slot, USERAGENT, "stackpipe-exporter-c/" STACKPIPE_VERSION) &&
	       !SET_OPTION(slot, UNIX_SOCKET_PATH, destination->socket_path) &&
	       !(destination->is_loopback && SET_OPTION(slot, PROXY, ""));
}

static void set_response(struct slot *slot, struct http_response *response)
{
	static_assert(sizeof(response->error) >= CURL_ERROR_SIZE);
	SET_OPTION(slot, PRIVATE, slot);
	SET_OPTION(slot, ERRORBUFFER, response->error);
	SET_OPTION(slot, WRITEFUNCTION, receive_body);
	SET_OPTION(slot, WRITEDATA, response);
	SET_OPTION(slot, HEADERFUNCTION, receive_header);
	SET_OPTION(slot, HEADERDATA, response);
}

static void extend_deadline(const struct http_client *client, struct slot *slot)
{
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	slot->deadline = now + MIN(client->destination->timeout_nanos, INT64_MAX - now);
}

int http_client_start(struct http_client *client, struct http_transfer *transfer,
		      const struct http_request *request, struct error *error)
{
	const struct destination *destination = client->destination;
	struct slot *slot = client->slots;
	while (slot->transfer)
		slot++;
	if (!slot->handle && !(slot->handle = curl.easy_init()))
		return error_set_no_memory(error);

	http_transfer_free(transfer);
	credentials_append_headers(&destination->credentials, &transfer->credential_headers);
	set_response(slot, &transfer->response);
	if (transfer->credential_headers.failed || !set_transport(slot, destination) ||
	    !set_authentication(slot, destination) ||
	    !set_url(slot, destination, buffer_get_text(&request->query)) ||
	    !set_headers(slot, buffer_get_text(&transfer->credential_headers),
			 buffer_get_text(&request->headers)) ||
	    !set_body(slot, request) || curl.multi_add_handle(client->multi, slot->handle)) {
		release_slot(client, slot);
		return error_set_no_memory(error);
	}
	slot->transfer = transfer;
	extend_deadline(client, slot);
	return 0;
}

/* Responses */

static CURLMcode advance_transfers(struct http_client *client)
{
	int running_count;
	client->advanced_at = clock_get_nanos(CLOCK_MONOTONIC);
	CURLMcode code = curl.multi_perform(client->multi, &running_count);
	for (struct slot *slot = client->slots; slot < client->slots + client->slot_count; slot++) {
		curl_off_t size = 0;
		if (!slot->transfer ||
		    curl.easy_getinfo(slot->handle, CURLINFO_SIZE_UPLOAD_T, &size) ||
		    size <= slot->uploaded_size)
			continue;
		slot->uploaded_size = size;
		extend_deadline(client, slot);
	}
	return code;
}

int http_client_poll(struct http_client *client, int fd, int64_t deadline, struct error *error)
{
	for (size_t i = 0; i < client->slot_count; i++)
		deadline = deadline_min(deadline, client->slots[i].deadline);
	struct curl_waitfd watched = { fd, CURL_WAIT_POLLIN };
	CURLMcode code =
		curl.multi_poll(client->multi, &watched, 1,
				deadline ? deadline_to_timeout_ms(deadline) : INT_MAX, nullptr);
	if (!code)
		code = advance_transfers(client);
	return code ? error_set(error, EIO, "libcurl failed: %s", curl.multi_strerror(code)) : 0;
}

static enum http_completion get_completion(CURLcode code)
{
	switch (code) {
	case CURLE_OK:
		return HTTP_COMPLETE;
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CERTPROBLEM:
	case CURLE_SSL_CACERT_BADFILE:
	case CURLE_URL_MALFORMAT:
		return HTTP_INVALID_SETTINGS;
	default:
		return HTTP_INTERRUPTED;
	}
}

static struct http_transfer *complete_transfer(struct http_client *client, struct slot *slot,
					       CURLcode code)
{
	struct http_transfer *transfer = slot->transfer;
	struct http_response *response = &transfer->response;
	curl_off_t seconds = 0;
	curl.easy_getinfo(slot->handle, CURLINFO_RESPONSE_CODE, &response->status);
	curl.easy_getinfo(slot->handle, CURLINFO_RETRY_AFTER, &seconds);
	response->retry_after_nanos = MIN(MAX(seconds, 0), INT32_MAX) * SECOND;
	if (response->completion != HTTP_RESPONSE_TOO_LARGE)
		response->completion = get_completion(code);
	if (code && !*response->error)
		snprintf(response->error, sizeof(response->error), "%s", curl.easy_strerror(code));
	release_slot(client, slot);
	return transfer;
}

struct http_transfer *http_client_take_completed(struct http_client *client)
{
	int remaining_count;
	const CURLMsg *message = curl.multi_info_read(client->multi, &remaining_count);
	struct slot *slot = client->slots;
	if (message) {
		curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &slot);
		return complete_transfer(client, slot, message->data.result);
	}

	for (; slot < client->slots + client->slot_count; slot++) {
		if (!slot->transfer || slot->deadline > client->advanced_at)
			continue;
		struct http_transfer *transfer =
			complete_transfer(client, slot, CURLE_OPERATION_TIMEDOUT);
		snprintf(transfer->response.error, sizeof(transfer->response.error),
			 "the request made no progress for the timeout of %g s",
			 (double)client->destination->timeout_nanos / SECOND);
		return transfer;
	}
	return nullptr;
}
