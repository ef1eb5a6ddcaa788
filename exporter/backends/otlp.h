/* The protobuf messages in the responses of both OTLP transports. */
#pragma once

#include "base/text.h"
#include "exporter/result.h"

/* Applies the partial success, if any, of an ExportProfilesServiceResponse to `result`. */
void otlp_read_export_response(text_t response, struct export_result *result);

/* Returns the message of a google.rpc.Status. */
text_t otlp_get_status_message(text_t status);

/* Returns whether a google.rpc.Status has a RetryInfo, and stores its delay if so. */
bool otlp_find_retry_delay(text_t status, int64_t *delay_nanos);
