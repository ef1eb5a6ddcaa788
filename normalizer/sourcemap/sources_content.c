#include "normalizer/sourcemap/sources_content.h"

#include "base/json.h"
#include "normalizer/sourcemap/function_names.h"

/* A source with longer lines is itself minified, and finding a column in it would be slow. */
static constexpr uint32_t MAX_COLUMN = 10000;

/* Returns nullptr if memory ran out. */
static struct source_content *get_or_add_source(struct sources_content *content, uint32_t index)
{
	while (vector_get_count(&content->sources) <= index) {
		if ((content->has_failed |= !vector_push(&content->sources, {})))
			return nullptr;
	}
	return &content->sources.items[index];
}

void sources_content_set_token(struct sources_content *content, uint32_t index,
			       struct stackpipe_span token)
{
	struct source_content *source = get_or_add_source(content, index);
	if (source)
		source->token = token;
}

static void store_text(struct sources_content *content, struct source_content *source, text_t text)
{
	buffer_append_text(&source->text, text);
	for (text_t rest = text_strip_bom(text); rest.size && !source->text.failed;
	     text_cut(&rest, '\n'))
		vector_push(&source->line_offsets, (uint32_t)(rest.data - text.data));
	content->decoded_size += source->text.capacity + source->line_offsets.bytes.capacity;
	content->has_failed |= source->text.failed || vector_has_failed(&source->line_offsets);
}

void sources_content_set_default(struct sources_content *content, uint32_t index, text_t text)
{
	struct source_content *source = get_or_add_source(content, index);
	if (source && !source->token.size)
		store_text(content, source, text);
}

static void decode_source(struct sources_content *content, struct source_content *source)
{
	struct buffer token = {};
	struct json json = {};
	struct error error = {};
	if (buffer_append(&token, content->json.data + source->token.offset, source->token.size) &&
	    !json_open(&json, &token, &error))
		store_text(content, source, json_read_string(&json));
	source->token = (struct stackpipe_span){};
	content->has_failed |= token.failed || error.code == -ENOMEM;
	json_free(&json);
	buffer_free(&token);
}

const struct source_content *sources_content_get(struct sources_content *content, uint32_t index)
{
	if (index >= vector_get_count(&content->sources))
		return nullptr;
	struct source_content *source = &content->sources.items[index];
	if (source->token.size)
		decode_source(content, source);
	return source;
}

text_t sources_content_find_function_name(struct sources_content *content, uint32_t index,
					  uint32_t line, uint32_t column)
{
	const struct source_content *source =
		column > MAX_COLUMN ? nullptr : sources_content_get(content, index);
	if (!source || line >= vector_get_count(&source->line_offsets))
		return TEXT("");

	text_t text = { source->text.data, source->text.size };
	size_t offset = source->line_offsets.items[line];
	for (uint32_t units = 0; units < column;) {
		if (offset == text.size || text.data[offset] == '\n')
			return TEXT("");
		units += (uint8_t)text.data[offset++] >= 0xf0 ? 2 : 1;
		while (offset < text.size && (text.data[offset] & 0xc0) == 0x80)
			offset++;
	}
	return find_function_name(text, offset);
}

size_t sources_content_get_size(const struct sources_content *content)
{
	return content->json.capacity + content->sources.bytes.capacity + content->decoded_size;
}

void sources_content_free(struct sources_content *content)
{
	VECTOR_FOR_EACH(source, &content->sources) {
		buffer_free(&source->text);
		vector_free(&source->line_offsets);
	}
	vector_free(&content->sources);
	buffer_free(&content->json);
	*content = (struct sources_content){};
}
