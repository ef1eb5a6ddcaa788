#include "profile/tables.h"

#include <stdio.h>
#include <stdlib.h>

const char *const frame_type_names[STACKPIPE_FRAME_TYPE_COUNT] = {
	"",    "v8js", "native", "kernel", "jvm", "cpython", "ruby",
	"php", "perl", "dotnet", "beam",   "go",  "rust",    "luajit",
};

const char *const verdict_names[STACKPIPE_VERDICT_COUNT] = {
	"mapped", "none declared", "missing", "invalid", "stale", "outside the roots",
};

const char *kind_get_name(uint32_t kind)
{
	static const char *const names[] = {
		[STACKPIPE_TIME] = "time",	 [STACKPIPE_HEAP] = "heap",
		[STACKPIPE_HEAP_STATS] = "heap", [STACKPIPE_HEAP_SPACE] = "heap",
		[STACKPIPE_STACKS] = "stacks",	 [STACKPIPE_ALLOC] = "alloc",
	};
	return kind < ARRAY_SIZE(names) ? names[kind] : nullptr;
}

/* clang-format off */
#define COUNTED_TABLES(each) \
	each(TABLE_STRINGS, strings, string_count) \
	each(TABLE_FUNCTIONS, functions, function_count) \
	each(TABLE_LINES, lines, line_count) \
	each(TABLE_MAPPINGS, mappings, mapping_count) \
	each(TABLE_FRAMES, frames, frame_count) \
	each(TABLE_STACKS, stacks, stack_count) \
	each(TABLE_LABELS, labels, label_count) \
	each(TABLE_LABEL_LISTS, label_lists, label_list_count) \
	each(TABLE_SAMPLES, samples, sample_count) \
	each(TABLE_COMMENTS, comments, comment_count) \
	each(TABLE_SCRIPTS, scripts, script_count)
/* clang-format on */

struct stackpipe_profile profile_from_tables(const text_t *tables)
{
	struct stackpipe_profile profile = {
		.metadata = (const void *)tables[TABLE_METADATA].data,
		.text = tables[TABLE_TEXT].data,
		.values = (const void *)tables[TABLE_VALUES].data,
	};
#define SET_TABLE_VIEW(table, items, count)                                                        \
	profile.items = (const void *)tables[table].data;                                          \
	profile.count = (uint32_t)(tables[table].size / sizeof(*profile.items));
	COUNTED_TABLES(SET_TABLE_VIEW)
	return profile;
}

void profile_get_tables(const struct stackpipe_profile *profile, text_t tables[TABLE_COUNT])
{
	struct stackpipe_span last = profile->strings[profile->string_count - 1];
	size_t values = (size_t)profile->sample_count * profile->metadata->sample_type_count;
	tables[TABLE_METADATA] =
		(text_t){ (const char *)profile->metadata, sizeof(*profile->metadata) };
	tables[TABLE_TEXT] = (text_t){ profile->text, (size_t)last.offset + last.size + 1 };
	tables[TABLE_VALUES] =
		(text_t){ (const char *)profile->values, values * sizeof(*profile->values) };
#define GET_TABLE_BYTES(table, items, count)                                                       \
	tables[table] = (text_t){ (const char *)profile->items,                                    \
				  profile->count * sizeof(*profile->items) };
	COUNTED_TABLES(GET_TABLE_BYTES)
}

const struct stackpipe_label *find_label(const struct stackpipe_profile *profile, uint32_t list,
					 text_t key)
{
	FOR_EACH_LABEL(label, profile, list) {
		if (text_equal(profile_get_text(profile, label->key), key))
			return label;
	}
	return nullptr;
}

text_t label_format_value(const struct stackpipe_profile *profile,
			  const struct stackpipe_label *label, char digits[NUMBER_TEXT_SIZE])
{
	if (label->kind != STACKPIPE_LABEL_NUMBER)
		return profile_get_text(profile, label->text);
	snprintf(digits, NUMBER_TEXT_SIZE, "%lld", (long long)label->number);
	return text_from_string(digits);
}

uint32_t profile_find_sample_type(const struct stackpipe_profile *profile, const char *name)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	uint32_t type = 0;
	while (type < metadata->sample_type_count &&
	       strcmp(stackpipe_string(profile, metadata->sample_types[type].type), name) != 0)
		type++;
	return type;
}

void profile_append_sample_types(struct buffer *out, const struct stackpipe_profile *profile)
{
	for (uint32_t i = 0; i < profile->metadata->sample_type_count; i++)
		buffer_printf(out, "%s%s", i ? ", " : "",
			      stackpipe_string(profile, profile->metadata->sample_types[i].type));
}

void append_anonymous_name(struct buffer *out, uint32_t line, uint32_t column)
{
	buffer_puts(out, "(anonymous");
	if (line) {
		buffer_puts(out, ":L#");
		append_integer(out, line);
	}
	if (line && column) {
		buffer_puts(out, ":C#");
		append_integer(out, column);
	}
	buffer_puts(out, ")");
}

bool parse_anonymous_name(text_t name, uint32_t *line, uint32_t *column)
{
	text_t prefix = TEXT("(anonymous:L#");
	if (!text_starts_with(name, prefix) || !text_ends_with(name, TEXT(")")))
		return false;
	char *end;
	*line = (uint32_t)strtoul(name.data + prefix.size, &end, 10);
	*column = strncmp(end, ":C#", 3) == 0 ? (uint32_t)strtoul(end + 3, nullptr, 10) : 0;
	return true;
}
