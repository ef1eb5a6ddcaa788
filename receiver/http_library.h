/* libmicrohttpd, which only the receiver's process loads. */
#pragma once

#include <microhttpd.h>

#include "base/shared_library.h"

struct http_library {
	LIBRARY_FUNCTION(MHD_start_daemon);
	LIBRARY_FUNCTION(MHD_quiesce_daemon);
	LIBRARY_FUNCTION(MHD_get_connection_info);
	LIBRARY_FUNCTION(MHD_lookup_connection_value);
	LIBRARY_FUNCTION(MHD_create_response_from_buffer);
	LIBRARY_FUNCTION(MHD_add_response_header);
	LIBRARY_FUNCTION(MHD_queue_response);
	LIBRARY_FUNCTION(MHD_destroy_response);
};

extern struct http_library http_library;

[[nodiscard]] int http_library_load(struct error *error);
