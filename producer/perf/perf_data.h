/* Unwinds and symbolizes the samples of a perf.data file, with this machine's binaries. */
#pragma once

#include "producer/readers/reader_state.h"

/* `key` is the caller's, with which it has hashed the strings of `reader`. */
[[nodiscard]] int perf_data_read(struct reader *reader, text_t bytes, const struct hash_key *key);
