/* Label sets, copied out of JavaScript objects so that any thread can write them. */
#pragma once

#include <stackpipe/writer.h>
#include <vector>

#include "v8_values.h"

struct Label {
	std::string key, text;
	int64_t number = 0;
	stackpipe_label_kind kind = STACKPIPE_LABEL_TEXT;
};

using Labels = std::vector<Label>;

/* The limits for sampled labels, which docs/limits.md states. */
constexpr size_t MAX_LABEL_BYTES = 4096;
constexpr size_t MAX_SAMPLED_LABELS = 128;

/* Returns the string and integer properties of `object`. Runs no JavaScript for a plain object. */
Labels read_labels(Value object);

/* As read_labels(), within the limits. Counts each truncated or dropped label. */
Labels read_limited_labels(Value object, size_t &truncated_count);

/* Returns the id of the label set, or 0 if it is empty. */
uint32_t write_labels(stackpipe_writer *writer, const Labels &labels);
