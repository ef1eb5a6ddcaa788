#include "exporter/backends/otlp.h"

#include "producer/readers/protobuf.h"

enum {
	RESPONSE_PARTIAL_SUCCESS = 1,
	PARTIAL_SUCCESS_REJECTED_PROFILES = 1,
	PARTIAL_SUCCESS_MESSAGE = 2,
	STATUS_MESSAGE = 2,
	STATUS_DETAILS = 3,
	ANY_TYPE_URL = 1,
	ANY_VALUE = 2,
	RETRY_INFO_DELAY = 1,
	DURATION_SECONDS = 1,
	DURATION_NANOS = 2,
};

/* A missing field is 0 and empty. */
static struct field find_field(text_t message, uint32_t number)
{
	for (struct field field; take_field(&message, &field);) {
		if (field.number == number)
			return field;
	}
	return (struct field){ .bytes = TEXT("") };
}

void otlp_read_export_response(text_t response, struct export_result *result)
{
	text_t partial_success = find_field(response, RESPONSE_PARTIAL_SUCCESS).bytes;
	text_t message = find_field(partial_success, PARTIAL_SUCCESS_MESSAGE).bytes;
	if (find_field(partial_success, PARTIAL_SUCCESS_REJECTED_PROFILES).value)
		result_set(result, OUTCOME_REJECTED, "partial success: %.*s", (int)message.size,
			   message.data);
	else
		result_set(result, OUTCOME_ACCEPTED, "%.*s", (int)message.size, message.data);
}

text_t otlp_get_status_message(text_t status)
{
	return find_field(status, STATUS_MESSAGE).bytes;
}

bool otlp_find_retry_delay(text_t status, int64_t *delay_nanos)
{
	for (struct field detail; take_field(&status, &detail);) {
		if (detail.number != STATUS_DETAILS ||
		    !text_ends_with(find_field(detail.bytes, ANY_TYPE_URL).bytes,
				    TEXT("google.rpc.RetryInfo")))
			continue;
		text_t retry_info = find_field(detail.bytes, ANY_VALUE).bytes;
		text_t delay = find_field(retry_info, RETRY_INFO_DELAY).bytes;
		uint64_t seconds = find_field(delay, DURATION_SECONDS).value;
		uint64_t nanos = find_field(delay, DURATION_NANOS).value;
		*delay_nanos = (int64_t)(MIN(seconds, INT32_MAX) * SECOND + MIN(nanos, SECOND));
		return true;
	}
	return false;
}
