/* Iterates over a multipart/form-data body (RFC 7578) that is wholly in memory. */
#pragma once

#include "base/error.h"
#include "base/text.h"

constexpr size_t MAX_BOUNDARY_LENGTH = 70; /* RFC 2046 */

struct multipart {
	text_t rest; /* starts right after a delimiter */
	size_t delimiter_size;
	char delimiter[sizeof("\r\n--") + MAX_BOUNDARY_LENGTH];
};

struct form_part {
	text_t name, content;
};

[[nodiscard]] int multipart_open(struct multipart *multipart, text_t content_type, text_t body,
				 struct error *error);

/* Returns false after the last part, and after an error. */
bool multipart_next(struct multipart *multipart, struct form_part *part, struct error *error);
