/* The part of the live producer that only stackpipe's own programs use. */
#pragma once

#include <stackpipe/producer.h>

/*
 * Like stackpipe_producer_open(), for profiles of processes of the user `uid`. The daemon accepts
 * another user's only from root or a configured recorder.
 */
[[nodiscard]] int producer_open_for_uid(const struct stackpipe_producer_options *options,
					uint32_t uid, struct stackpipe_producer **producer);
