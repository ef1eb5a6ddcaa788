#include "exporter/http_message.h"

#include <strings.h>

void http_request_add_query(struct http_request *request, const char *key, text_t value)
{
	buffer_printf(&request->query, "%s%c%.*s%c", key, '\0', (int)value.size, value.data, '\0');
}

void http_request_add_header(struct http_request *request, const char *name, const char *value)
{
	buffer_printf(&request->headers, "%s: %s%c", name, value, '\0');
}

bool http_request_has_failed(const struct http_request *request)
{
	return request->query.failed || request->headers.failed ||
	       vector_has_failed(&request->form) || request->storage.failed;
}

void http_request_free(struct http_request *request)
{
	buffer_free(&request->query);
	buffer_free(&request->headers);
	vector_free(&request->form);
	buffer_free(&request->storage);
	*request = (struct http_request){};
}

text_t http_response_find_header(const struct http_response *response, const char *name)
{
	text_t found = TEXT("");
	for (text_t lines = buffer_get_text(&response->headers); lines.size;) {
		text_t value = text_cut(&lines, '\n'), key = text_cut(&value, ':');
		if (key.size == strlen(name) && strncasecmp(key.data, name, key.size) == 0)
			found = text_trim(value);
	}
	return found;
}

void http_response_free(struct http_response *response)
{
	buffer_free(&response->headers);
	buffer_free(&response->body);
	*response = (struct http_response){};
}
