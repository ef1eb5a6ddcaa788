#include "normalizer/sourcemap/map.h"

#include "base/heap.h"
#include "base/json.h"
#include "base/url.h"

static constexpr size_t MAX_SOURCE_BYTES = 64 * MIB; /* of all paths and names together */
/* The largest map whose `sourcesContent` is kept, so that it stays well within the cache. */
static constexpr size_t MAX_KEPT_JSON_BYTES = 64 * MIB;

struct parser {
	struct source_map *map;
	struct json json;
	text_t path;
	section_vector sections;
	span_vector content_tokens; /* of the current map object */
	struct buffer root, joined;
};

/* The members seen so far in one map object. They may be in any order. */
struct members {
	struct section section;
	bool has_version, has_sources, has_mappings, has_sections;
};

static struct stackpipe_span make_span(const struct buffer *text, size_t start)
{
	return (struct stackpipe_span){ (uint32_t)start, (uint32_t)(text->size - start) };
}

static text_t get_span_text(const struct source_map *map, struct stackpipe_span span)
{
	return (text_t){ buffer_get_text(&map->text).data + span.offset, span.size };
}

static uint32_t read_list(struct parser *parser, span_vector *spans)
{
	struct buffer *text = &parser->map->text;
	uint32_t before = vector_get_count(spans);
	FOR_EACH_ELEMENT(&parser->json) {
		size_t start = text->size;
		buffer_append_text(text, json_read_string(&parser->json));
		struct stackpipe_span span = make_span(text, start);
		vector_push(spans, span);
		if (spans->bytes.size > MAX_SOURCE_BYTES)
			json_set_error(&parser->json, E2BIG,
				       "the sources or names exceed the limit of %zu bytes",
				       MAX_SOURCE_BYTES);
	}
	return vector_get_count(spans) - before;
}

static void read_mappings(struct parser *parser, struct section *section)
{
	struct buffer *text = &parser->map->mappings.text;
	text_t mappings = json_read_string(&parser->json);
	section->start = (uint32_t)text->size;
	char *copy = buffer_extend(text, mappings.size + 1);
	if (!copy)
		return;
	prefer_huge_pages(copy, mappings.size);
	*(char *)mempcpy(copy, mappings.data, mappings.size) = '\0';
}

static void read_content_tokens(struct parser *parser)
{
	struct json *json = &parser->json;
	vector_truncate(&parser->content_tokens, 0);
	if (!json_is(json, '[') ||
	    (json->text->size > MAX_KEPT_JSON_BYTES && !parser->map->needs_content))
		return;
	FOR_EACH_ELEMENT(json) {
		struct stackpipe_span token = { (uint32_t)(json->token.data - json->text->data),
						json_is(json, '"') ? (uint32_t)json->token.size
								   : 0 };
		vector_push(&parser->content_tokens, token);
	}
}

static void read_member(struct parser *parser, struct members *members)
{
	struct json *json = &parser->json;
	struct source_map *map = parser->map;
	struct section *section = &members->section;
	if (JSON_KEY(json, "version")) {
		members->has_version = TEXT_IS(json->token, "3");
	} else if (JSON_KEY(json, "sources")) {
		members->has_sources = json_is(json, '[');
		section->first_source = vector_get_count(&map->sources);
		section->source_count = read_list(parser, &map->sources);
	} else if (JSON_KEY(json, "names")) {
		section->first_name = vector_get_count(&map->names);
		section->name_count = read_list(parser, &map->names);
	} else if (JSON_KEY(json, "sourcesContent")) {
		read_content_tokens(parser);
	} else if (JSON_KEY(json, "sourceRoot")) {
		parser->root.size = 0;
		buffer_append_text(&parser->root, json_read_string(json));
	} else if (JSON_KEY(json, "mappings")) {
		members->has_mappings = json_is(json, '"');
		read_mappings(parser, section);
	}
}

static void resolve_source(struct parser *parser, struct stackpipe_span *span)
{
	struct source_map *map = parser->map;
	text_t source = get_span_text(map, *span), root = buffer_get_text(&parser->root);
	if (!source.size)
		return;

	parser->joined.size = 0;
	if (root.size && !url_has_scheme(source)) {
		buffer_append_text(&parser->joined, root);
		if (!text_ends_with(root, TEXT("/")) && !text_starts_with(source, TEXT("/")))
			buffer_puts(&parser->joined, "/");
	}
	buffer_append_text(&parser->joined, source);
	size_t start = map->text.size;
	append_resolved_url(&map->text, parser->path, buffer_get_text(&parser->joined));
	*span = make_span(&map->text, start);
}

static void finish_section(struct parser *parser, const struct members *members)
{
	const struct section *section = &members->section;
	struct json *json = &parser->json;
	if (!members->has_version || !members->has_sources || !members->has_mappings)
		json_set_error(json, EINVAL, "the map lacks version 3, sources or mappings");
	for (uint32_t i = 0; i < section->source_count && !json->error->code; i++) {
		resolve_source(parser, &parser->map->sources.items[section->first_source + i]);
		if (parser->map->text.size > MAX_SOURCE_BYTES)
			json_set_error(json, E2BIG,
				       "the resolved sources exceed the limit of %zu bytes",
				       MAX_SOURCE_BYTES);
	}
	/* Without names, the script was not minified and V8's names are the original ones. */
	uint32_t content_count = section->name_count || parser->map->needs_content
					 ? vector_get_count(&parser->content_tokens)
					 : 0;
	for (uint32_t i = 0; i < MIN(content_count, section->source_count); i++)
		sources_content_set_token(&parser->map->content, section->first_source + i,
					  parser->content_tokens.items[i]);
	vector_truncate(&parser->content_tokens, 0);
	vector_push(&parser->sections, *section);
}

/* Returns 1 if the value is a number, so that the caller can count the coordinates. */
static int read_coordinate(struct json *json, uint32_t *coordinate)
{
	*coordinate = (uint32_t)json_read_integer(json, 0, INT32_MAX);
	return json_is_number(json);
}

static void read_section(struct parser *parser)
{
	struct json *json = &parser->json;
	struct members members = {};
	struct section *section = &members.section;
	int coordinates = 0;
	parser->root.size = 0;
	FOR_EACH_MEMBER(json) {
		if (JSON_KEY(json, "map")) {
			FOR_EACH_MEMBER(json)
				read_member(parser, &members);
		} else if (JSON_KEY(json, "offset")) {
			FOR_EACH_MEMBER(json) {
				if (JSON_KEY(json, "line") || JSON_KEY(json, "column"))
					coordinates += read_coordinate(
						json, JSON_KEY(json, "line") ? &section->line
									     : &section->column);
			}
		}
	}

	const struct section *last = vector_is_empty(&parser->sections)
					     ? nullptr
					     : vector_get_end(&parser->sections) - 1;
	bool is_after = !last || section->line > last->line ||
			(section->line == last->line && section->column > last->column);
	if (coordinates != 2 || !is_after)
		json_set_error(json, EINVAL, "a section's offset is incomplete or out of order");
	finish_section(parser, &members);
}

static int read_map(struct parser *parser)
{
	struct json *json = &parser->json;
	struct members members = {};
	FOR_EACH_MEMBER(json) {
		if (!JSON_KEY(json, "sections")) {
			read_member(parser, &members);
			continue;
		}
		members.has_sections = json_is(json, '[');
		FOR_EACH_ELEMENT(json)
			read_section(parser);
	}
	if (!members.has_sections)
		finish_section(parser, &members);
	else if (!members.has_version || members.has_mappings)
		json_set_error(json, EINVAL, "an index map needs version 3, and no mappings");
	return json_finish(json);
}

/* Servers may put a line before the JSON so that it cannot run as a script. */
static void erase_preamble(struct buffer *json)
{
	text_t rest = text_strip_bom(buffer_get_text(json));
	if (text_starts_with(rest, TEXT(")]}")))
		text_cut(&rest, '\n');
	if (json->size)
		memset(json->data, ' ', json->size - rest.size);
}

static bool reset_lookup_cache(struct source_map *map)
{
	return row_set_reset(&map->lookup_keys, sizeof(uint64_t)) &&
	       blob_set_reset(&map->strings) && vector_reset_zeroed(&map->lookup_results, 1);
}

int source_map_parse(struct source_map *map, struct buffer *json, text_t path)
{
	struct error error = {};
	struct parser parser = { .map = map, .path = path };
	erase_preamble(json);
	int err = json_open(&parser.json, json, &error);
	if (!err)
		err = read_map(&parser);
	json_free(&parser.json);
	if (!vector_is_empty(&map->content.sources))
		map->content.json = buffer_take(json);
	buffer_free(json);

	if (map->text.failed || vector_has_failed(&map->sources) ||
	    vector_has_failed(&map->names) || map->mappings.text.failed ||
	    vector_has_failed(&parser.sections) || parser.root.failed || parser.joined.failed ||
	    vector_has_failed(&parser.content_tokens) || map->content.has_failed ||
	    !reset_lookup_cache(map))
		err = -ENOMEM;
	if (!err)
		err = mappings_index(&map->mappings, &parser.sections);
	vector_free(&parser.sections);
	vector_free(&parser.content_tokens);
	buffer_free(&parser.root);
	buffer_free(&parser.joined);
	return err;
}

int source_map_set_content(struct source_map *map, text_t path, text_t text)
{
	for (uint32_t i = 0; i < vector_get_count(&map->sources); i++) {
		if (text_equal(get_span_text(map, map->sources.items[i]), path)) {
			sources_content_set_default(&map->content, i, text);
			break;
		}
	}
	return map->content.has_failed ? -ENOMEM : 0;
}

#define BUFFERS(map)                                                                               \
	{ &(map)->mappings.text,                                                                   \
	  &(map)->mappings.checkpoints.bytes,                                                      \
	  &(map)->text,                                                                            \
	  &(map)->sources.bytes,                                                                   \
	  &(map)->names.bytes,                                                                     \
	  &(map)->arrows.bytes,                                                                    \
	  &(map)->lookup_results.bytes }

void source_map_free(struct source_map *map)
{
	struct buffer *buffers[] = BUFFERS(map);
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		buffer_free(buffers[i]);
	sources_content_free(&map->content);
	row_set_free(&map->lookup_keys);
	blob_set_free(&map->strings);
}

size_t source_map_get_size(const struct source_map *map)
{
	const struct buffer *buffers[] = BUFFERS(map);
	/* The lookup cache takes about four times the size of its results. */
	size_t size = 4 * map->lookup_results.bytes.size + map->strings.bytes.capacity +
		      sources_content_get_size(&map->content);
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		size += buffers[i]->capacity;
	return size;
}

text_t source_map_get_source(const struct source_map *map, uint32_t index)
{
	return get_span_text(map, map->sources.items[index]);
}

static uint32_t intern_entry(struct source_map *map, const span_vector *spans, uint32_t index)
{
	return blob_intern(&map->strings, get_span_text(map, spans->items[index]));
}

static uint32_t get_segment_name(struct source_map *map, struct segment segment)
{
	const struct arrow *arrow = arrows_get_at(&map->arrows, segment.line, segment.column);
	if (arrow) {
		uint32_t variable = arrow->column - arrow->variable_distance;
		if (!arrow->variable_distance ||
		    !mappings_find(&map->mappings, arrow->line, variable, &segment) ||
		    segment.column != variable)
			return 0;
	}
	return segment.field_count == 5 ? intern_entry(map, &map->names, segment.name) : 0;
}

static uint32_t get_declared_name(struct source_map *map, struct segment segment)
{
	return blob_intern(&map->strings, sources_content_find_function_name(
						  &map->content, segment.source,
						  segment.source_line, segment.source_column));
}

static struct original find_original_position(struct source_map *map, uint32_t line,
					      uint32_t column)
{
	struct segment segment;
	if (!mappings_find(&map->mappings, line - 1, column - (column > 0), &segment) ||
	    segment.field_count < 4)
		return (struct original){};
	uint32_t source = intern_entry(map, &map->sources, segment.source);
	return (struct original){
		.line = source ? segment.source_line + 1 : 0,
		.column = segment.source_column + 1,
		.source = source,
		.name = get_segment_name(map, segment),
		/* The first column of a script is its top level, even if a function starts there.
		 */
		.declared_name = line > 1 || column > 1 ? get_declared_name(map, segment) : 0,
	};
}

bool source_map_look_up(struct source_map *map, uint32_t line, uint32_t column,
			struct original *original)
{
	if (row_set_has_failed(&map->lookup_keys) || blob_set_has_failed(&map->strings) ||
	    vector_has_failed(&map->lookup_results))
		return false;
	uint64_t key = (uint64_t)line << 32 | column;
	uint32_t id = ROW_INTERN(&map->lookup_keys, &key);
	if (id == vector_get_count(&map->lookup_results)) {
		struct original result = find_original_position(map, line, column);
		vector_push(&map->lookup_results, result);
	}
	if (!id || map->content.has_failed || blob_set_has_failed(&map->strings) ||
	    vector_has_failed(&map->lookup_results))
		return false;
	*original = map->lookup_results.items[id];
	return true;
}
