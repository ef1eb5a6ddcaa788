/* From a node's raw position to its frame. The full key is built once for each position. */
#include "normalizer/sourcemap/function_names.h"
#include "normalizer/v8/tree.h"

/* Returns "" to keep `v8_name`. A qualified form of the declared name is preferred to it. */
static text_t get_original_name(const struct source_map *map, const struct original *original,
				text_t v8_name)
{
	text_t mapped = blob_set_get(&map->strings, original->name);
	text_t declared = blob_set_get(&map->strings, original->declared_name);
	if (!declared.size || name_ends_with_identifier(mapped, declared))
		return mapped;
	return name_ends_with_identifier(v8_name, declared) ? TEXT("") : declared;
}

uint32_t build_frame(struct stackpipe_normalizer *normalizer, uint32_t id)
{
	const struct position *position =
		&ROW_SET_ROWS(&normalizer->positions, struct position)[id];
	struct builder *builder = &normalizer->builder;
	struct stackpipe_frame frame = { .type = STACKPIPE_FRAME_V8JS };
	struct stackpipe_function function = { .script_id = position->script_id };
	struct original original = {};
	struct mapped_script *script =
		normalizer->uses_source_maps && position->line
			? map_position(normalizer, position->script, position->line,
				       position->column, &original, &frame.flags)
			: nullptr;
	struct stackpipe_line line = { .line = script ? original.line : position->line,
				       .column = script ? original.column : position->column };

	/* The name comes before the file, since the datadog dialect shows the order of strings. */
	text_t original_name =
		script ? get_original_name(script->map, &original,
					   get_raw_string(normalizer, position->name)->text)
		       : TEXT("");
	function.name = original_name.size ? builder_intern_string(builder, original_name)
					   : intern_raw_string(normalizer, position->name);
	if (!function.name) {
		function.name = intern_anonymous_name(normalizer, line.line, line.column);
		function.line = line.line;
		function.column = line.column;
		function.flags = STACKPIPE_NAMELESS;
	}
	function.file = script ? intern_source_file(normalizer, script, original.source)
			       : intern_raw_file(normalizer, position->script);

	line.function = builder_intern_function(builder, function);
	frame.line = builder_intern_line(builder, line);
	return builder_intern_frame(builder, frame);
}
