/* A comparison as text, JSON or Markdown. Each lists the total and `row_count` functions. */
#pragma once

#include "analysis/comparison.h"

void diff_write_text(struct buffer *out, const struct comparison *comparison, size_t row_count);
void diff_write_json(struct buffer *out, const struct comparison *comparison, size_t row_count);

/* Leaves out the functions whose change is small beside the threshold. */
void diff_write_markdown(struct buffer *out, const struct comparison *comparison, size_t row_count);

/* Appends the verdict and its reason, without a newline. */
void diff_append_verdict(struct buffer *out, const struct comparison *comparison);

/* Appends the sample type, what its values are divided by and the run counts, without a newline. */
void diff_append_basis(struct buffer *out, const struct comparison *comparison);

/* Returns the unit of the means. */
const char *diff_get_unit(const struct comparison *comparison);
