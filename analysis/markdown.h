/* GitHub-flavoured Markdown. Text from a profile is always written as a code span. */
#pragma once

#include "analysis/report.h"

static constexpr size_t MARKDOWN_ROW_COUNT = 10;

/* Appends `text` as a code span, in which no markup, link or mention takes effect. */
void markdown_append_code(struct buffer *out, text_t text);

/* Appends the name and the position, for a table cell. */
void markdown_append_function_cell(struct buffer *out, struct function_location function);
