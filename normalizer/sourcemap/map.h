/* One source map, by ECMA-426. */
#pragma once

#include "base/intern.h"
#include "normalizer/sourcemap/arrows.h"
#include "normalizer/sourcemap/mappings.h"
#include "normalizer/sourcemap/sources_content.h"

/* A position in the original source. A `line` of 0 means that the map has no mapping. */
struct original {
	uint32_t line, column;	/* from 1 */
	uint32_t source, name;	/* in the map's `strings`; a `name` of 0 is none */
	uint32_t declared_name; /* of a function that starts there in the source's text, or 0 */
};

struct source_map {
	struct mappings mappings;
	struct buffer text;		/* of `sources` and `names` */
	span_vector sources, names;	/* a null source is empty */
	arrow_vector arrows;		/* of its script, if that can be read */
	struct sources_content content; /* kept only if the script may be minified */
	bool needs_content;		/* set before parsing, to keep `content` in any case */

	/* A cache of lookups, since a service's profiles contain mostly the same positions. */
	struct row_set lookup_keys;
	VECTOR(struct original) lookup_results;
	struct blob_set strings;
};

/*
 * `map` starts zeroed. Takes ownership of `json`. Sources resolve against `path`. Returns 0 or a
 * negative errno.
 */
int source_map_parse(struct source_map *map, struct buffer *json, text_t path);

/* Supplies the text of the source at `path`, unless the map has it. Returns 0 or -ENOMEM. */
[[nodiscard]] int source_map_set_content(struct source_map *map, text_t path, text_t text);

void source_map_free(struct source_map *map);
size_t source_map_get_size(const struct source_map *map);

/* The resolved path or URL of the source at `index`. */
text_t source_map_get_source(const struct source_map *map, uint32_t index);

/* `line` and `column` are V8's, and `line` is not 0. Returns false when out of memory. */
bool source_map_look_up(struct source_map *map, uint32_t line, uint32_t column,
			struct original *original);
