/* Connects a profile's scripts to the source mapper. */
#include "normalizer/normalizer.h"

static text_t find_attribute(const struct stackpipe_normalizer *normalizer, text_t key)
{
	uint32_t count = get_raw_string_count(normalizer);
	VECTOR_FOR_EACH(label, &normalizer->tables.resource) {
		if (label->key < count && label->text < count &&
		    text_equal(get_raw_string(normalizer, label->key)->text, key))
			return get_raw_string(normalizer, label->text)->text;
	}
	for (size_t i = 0; i < normalizer->options.resource_count; i++) {
		if (text_equal(normalizer->options.resource[i].key, key))
			return normalizer->options.resource[i].text;
	}
	return TEXT("");
}

[[nodiscard]] static int add_archived_scripts(struct stackpipe_normalizer *normalizer)
{
	VECTOR_FOR_EACH(range, &normalizer->tables.script_maps) {
		if (range->script >= get_raw_string_count(normalizer))
			return INVALID(normalizer,
				       "a source map names string %u, which was never added",
				       range->script);
		struct raw_string *name = get_raw_string(normalizer, range->script);
		if (range->script)
			name->script = mapper_add_archived_script(
				&normalizer->mapper, name->text,
				(int)normalizer->options.source_map_fd, range);
	}
	return 0;
}

int scripts_begin(struct stackpipe_normalizer *normalizer)
{
	const struct stackpipe_options *options = &normalizer->options;
	normalizer->mapper.origin.service = find_attribute(normalizer, TEXT(ATTRIBUTE_SERVICE));
	normalizer->mapper.origin.version = find_attribute(normalizer, TEXT(ATTRIBUTE_VERSION));
	bool ready =
		mapper_begin(&normalizer->mapper, options->source_maps, options->source_map_count);
	return ready ? add_archived_scripts(normalizer) : error_set_no_memory(&normalizer->error);
}

void scripts_finish(struct stackpipe_normalizer *normalizer)
{
	const struct mapper *mapper = &normalizer->mapper;
	if (mapper_has_failed(mapper))
		error_record(&normalizer->error, ENOMEM, "out of memory");
	for (uint32_t id = 1; id < vector_get_count(&mapper->scripts); id++) {
		struct stackpipe_script script = {
			intern_trimmed_path(
				normalizer,
				get_script_path(normalizer, mapper_get_script_name(mapper, id))),
			mapper_get_script(mapper, id)->verdict,
			mapper_get_script(mapper, id)->weight,
		};
		vector_push(&normalizer->builder.scripts, script);
	}
}

struct mapped_script *map_position(struct stackpipe_normalizer *normalizer, uint32_t raw_script,
				   uint32_t line, uint32_t column, struct original *original,
				   uint32_t *frame_flags)
{
	struct mapped_script *script = get_mapped_script(normalizer, raw_script);
	if (script->verdict == STACKPIPE_MISSING) {
		*frame_flags |= STACKPIPE_MAP_MISSING;
		normalizer->builder.metadata.flags |= STACKPIPE_MAPS_MISSING;
	}
	if (script->map && !source_map_look_up(script->map, line, column, original)) {
		container_of(script->map, struct script, map)->needs_reload = true;
		error_record(&normalizer->error, ENOMEM, "out of memory");
	}
	return original->line ? script : nullptr;
}

uint32_t intern_source_file(struct stackpipe_normalizer *normalizer, struct mapped_script *script,
			    uint32_t source)
{
	if (script->last_source != source)
		script->last_file = intern_trimmed_path(
			normalizer, blob_set_get(&script->map->strings, source));
	script->last_source = source;
	return script->last_file;
}

uint32_t intern_anonymous_name(struct stackpipe_normalizer *normalizer, uint32_t line,
			       uint32_t column)
{
	struct buffer *name = &normalizer->name;
	name->size = 0;
	append_anonymous_name(name, line, column);
	return builder_intern_string(&normalizer->builder, buffer_get_text(name));
}
