#pragma once

#include <stdlib.h>

#include "base/text.h"

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* `choice` is any number that the fuzzer can steer. */
typedef void profile_consumer_fn(const struct stackpipe_profile *profile, size_t choice);

/* Normalizes a raw profile, and passes it to `use` if it is valid. */
void normalize_and_use(const void *raw, size_t size, profile_consumer_fn *use);

void encode_as(const struct stackpipe_profile *profile, const char *format, uint32_t dialect);
void encode_chosen_format(const struct stackpipe_profile *profile, size_t choice);
void merge_twice(const struct stackpipe_profile *profile, size_t choice);
