#include "receiver/http_library.h"

struct http_library http_library;

int http_library_load(struct error *error)
{
	static const struct library_symbol symbols[] = {
		LIBRARY_SYMBOL(http_library, MHD_start_daemon),
		LIBRARY_SYMBOL(http_library, MHD_quiesce_daemon),
		LIBRARY_SYMBOL(http_library, MHD_get_connection_info),
		LIBRARY_SYMBOL(http_library, MHD_lookup_connection_value),
		LIBRARY_SYMBOL(http_library, MHD_create_response_from_buffer),
		LIBRARY_SYMBOL(http_library, MHD_add_response_header),
		LIBRARY_SYMBOL(http_library, MHD_queue_response),
		LIBRARY_SYMBOL(http_library, MHD_destroy_response),
	};
	return shared_library_load("libmicrohttpd.so.12", symbols, ARRAY_SIZE(symbols), error);
}
