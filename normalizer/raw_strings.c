/* A raw profile's strings. Each is repaired, decoded and interned once, on its first use. */
#include "base/limits.h"
#include "base/url.h"
#include "normalizer/normalizer.h"

int index_strings(struct stackpipe_normalizer *normalizer)
{
	struct raw_string string = { .text = TEXT("") };
	vector_clear(&normalizer->strings);
	vector_push(&normalizer->strings, string);

	for (text_t rest = buffer_get_text(&normalizer->raw[RAW_STRINGS]); rest.size;) {
		uint32_t size = UINT32_MAX;
		if (rest.size >= sizeof(size))
			memcpy(&size, rest.data, sizeof(size));
		if (size + sizeof(size) > rest.size || !size)
			return INVALID(normalizer, "string %u is truncated",
				       get_raw_string_count(normalizer));
		if (size > MAX_STRING_BYTES)
			return TOO_BIG(normalizer,
				       "a string of %u bytes is over the limit of 16 MiB", size);

		string.text = (text_t){ rest.data + sizeof(size), size };
		if (!vector_push(&normalizer->strings, string))
			break;
		rest = text_skip(rest, sizeof(size) + size);
	}
	return vector_has_failed(&normalizer->strings) ? error_set_no_memory(&normalizer->error)
						       : 0;
}

uint32_t intern_raw_string(struct stackpipe_normalizer *normalizer, uint32_t raw)
{
	if (raw >= get_raw_string_count(normalizer)) {
		error_record(&normalizer->error, EINVAL, "string %u was never added", raw);
		return 0;
	}
	struct raw_string *string = get_raw_string(normalizer, raw);
	if (!string->id && raw)
		string->id = builder_intern_string(&normalizer->builder, string->text);
	return string->id;
}

text_t get_script_path(struct stackpipe_normalizer *normalizer, text_t name)
{
	if (!text_starts_with(name, FILE_SCHEME))
		return name;
	normalizer->path.size = 0;
	append_url_path(&normalizer->path, text_skip(name, FILE_SCHEME.size));
	return buffer_get_text(&normalizer->path);
}

uint32_t intern_trimmed_path(struct stackpipe_normalizer *normalizer, text_t path)
{
	for (size_t i = 0; i < normalizer->options.trim_path_count; i++) {
		if (path_is_under(path, text_from_string(normalizer->options.trim_paths[i]), &path))
			break;
	}
	return builder_intern_string(&normalizer->builder, path);
}

uint32_t intern_raw_file(struct stackpipe_normalizer *normalizer, uint32_t raw)
{
	struct raw_string *string = get_raw_string(normalizer, raw);
	if (!string->file && raw)
		string->file =
			intern_trimmed_path(normalizer, get_script_path(normalizer, string->text));
	return string->file;
}

bool is_ignored(struct stackpipe_normalizer *normalizer, uint32_t raw)
{
	struct raw_string *string = get_raw_string(normalizer, raw);
	if (string->is_script_checked)
		return string->is_ignored;

	/* Users copy the pattern either from a decoded path or from the URL in the input. */
	text_t path = get_script_path(normalizer, string->text), url = string->text;
	if (text_starts_with(url, FILE_SCHEME))
		url = text_skip(url, FILE_SCHEME.size);
	for (size_t i = 0; i < normalizer->options.ignore_path_count; i++) {
		text_t part = text_from_string(normalizer->options.ignore_paths[i]);
		if (part.size && (text_contains(path, part) || text_contains(url, part)))
			string->is_ignored = true;
	}
	string->is_script_checked = true;
	return string->is_ignored;
}
