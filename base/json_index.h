/* The C interface to simdjson, which validates and tokenizes a text. Readers use base/json.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JSON_PADDING 64 /* readable zeros that must follow the text */

enum json_status {
	JSON_OK,
	JSON_NO_MEMORY,
	JSON_NOT_UTF8,
	JSON_CONTROL_IN_STRING,
	JSON_TRUNCATED,
};

struct error;
struct json_index;

/* Loads simdjson, once for each process. Call it before json_index_open(). */
[[nodiscard]] int json_index_load_library(struct error *error);

/*
 * Points `*token_offsets` at where each token starts. After the last comes `size`, twice. `*index`
 * starts as nullptr, owns the offsets, and may be opened again on another text.
 */
enum json_status json_index_open(struct json_index **index, const char *text, size_t size,
				 const uint32_t **token_offsets);
void json_index_free(struct json_index *index);

/* Decodes the string whose first character is at `raw` into `out`. Returns its end, or nullptr. */
char *json_index_unescape(struct json_index *index, const char *raw, char *out);

#ifdef __cplusplus
}
#endif
