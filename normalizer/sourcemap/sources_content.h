/* A map's `sourcesContent`. It stays as JSON, and each source is decoded when it is first needed.
 */
#pragma once

#include <stackpipe/profile.h>

#include "base/text.h"
#include "base/vector.h"

struct source_content {
	struct stackpipe_span token; /* its JSON string; empty if it is absent or decoded */
	struct buffer text;
	u32_vector line_offsets;
};

/* A zeroed one is empty. */
struct sources_content {
	struct buffer json;		       /* the whole map */
	VECTOR(struct source_content) sources; /* by the index of the source */
	size_t decoded_size;
	bool has_failed; /* to allocate */
};

/* Sets the JSON string of a source, as a span of `json`. */
void sources_content_set_token(struct sources_content *content, uint32_t index,
			       struct stackpipe_span token);

/* Sets the text of a source that has no JSON string. */
void sources_content_set_default(struct sources_content *content, uint32_t index, text_t text);

/* Returns the decoded source at `index`, or nullptr if the map has none. */
const struct source_content *sources_content_get(struct sources_content *content, uint32_t index);

/* As find_function_name(). `line` and `column` count from 0, and `column` in UTF-16 units. */
text_t sources_content_find_function_name(struct sources_content *content, uint32_t index,
					  uint32_t line, uint32_t column);

size_t sources_content_get_size(const struct sources_content *content);

/* Leaves it empty. */
void sources_content_free(struct sources_content *content);
