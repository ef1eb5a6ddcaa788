/* Lexical operations on the paths and URLs that name scripts. Nothing here accesses a file. */
#pragma once

#include "base/text.h"

#define FILE_SCHEME TEXT("file://")

/* Whether `url` starts with a scheme, as webpack://app/a.ts and node:fs do. */
bool url_has_scheme(text_t url);

text_t url_strip_query(text_t url);

/* Appends `url` percent-decoded, without its query or fragment. */
void append_url_path(struct buffer *out, text_t url);

/* Appends a script's name with no escapes, query, "." or "..". A file:// URL becomes a path. */
void append_script_location(struct buffer *out, text_t name);

/* Appends the path `name`, resolved against the path or URL `base`, with no "." or "..". */
void append_joined_path(struct buffer *out, text_t base, text_t name);

/* Resolves a URL reference likewise. One with a scheme other than file:// is left unchanged. */
void append_resolved_url(struct buffer *out, text_t base, text_t reference);

/* Whether `path` lies in the directory `prefix`. If so, `rest` gets the path relative to it. */
bool path_is_under(text_t path, text_t prefix, text_t *rest);
