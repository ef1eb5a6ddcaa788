/* The classification of HTTP responses that all back ends share. */
#pragma once

#include "exporter/http_message.h"
#include "exporter/result.h"

/* Classifies `response` by its completion and status. `detail` is the server's explanation. */
void response_classify(const struct http_response *response, text_t detail,
		       struct export_result *result);
