#include "producer/readers/formats.h"

static constexpr size_t PREFIX_SIZE = 64 * KIB;

#define FORMAT_ADDRESS(name) &name##_format,
static const struct input_format *const formats[] = { INPUT_FORMATS(FORMAT_ADDRESS) nullptr };

#define FOR_EACH_FORMAT(format)                                                                    \
	for (const struct input_format *const *format = formats; *(format); (format)++)

#define LEGACY_PPROF "legacy pprof files are not supported: convert with `go tool pprof -proto`"
#define MAGIC(literal) { literal, sizeof(literal) - 1 }

static const struct {
	text_t magic;
	const char *message;
} unsupported_formats[] = {
	{ MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0"), LEGACY_PPROF },
	{ MAGIC("\0\0\0\0\3\0\0\0"), LEGACY_PPROF },
	{ MAGIC("heap profile:"), LEGACY_PPROF },
	{ MAGIC("goroutine profile:"), LEGACY_PPROF },
	{ MAGIC("threadcreate profile:"), LEGACY_PPROF },
	{ MAGIC("--- contention"), LEGACY_PPROF },
	{ MAGIC("--- mutex"), LEGACY_PPROF },
	{ MAGIC("--- threadz"), LEGACY_PPROF },
	{ MAGIC("2ELIFREP"),
	  "byte 0: a big-endian perf.data is not supported: pipe `perf script` in instead" },
	{ MAGIC("\x02\x21\x4c\x18"),
	  "the legacy lz4 format is not supported: compress without -l" },
};

static const struct {
	struct json_signature signature;
	const char *message;
} unsupported_json_formats[] = {
	{ { "snapshot", '{' }, "a heap snapshot has no call stacks: record with --heap-prof" },
	{ { "stackpipe", '1' }, "stackpipe's normalized JSON is an output only" },
};

static bool has_control_characters(text_t prefix)
{
	for (size_t i = 0; i < MIN(prefix.size, 64); i++) {
		uint8_t byte = (uint8_t)prefix.data[i];
		if (byte < ' ' && (byte < '\t' || byte > '\r') && byte != '\033')
			return true;
	}
	return false;
}

/* Folded stacks may also start with a bracket, as in "[unknown];main 1". */
static bool is_json(text_t prefix)
{
	text_t content = text_trim(text_skip(prefix, MIN(prefix.size, 1)));
	if (text_starts_with(prefix, TEXT("[")))
		return text_starts_with(content, TEXT("{"));
	return text_starts_with(prefix, TEXT("{")) &&
	       (!content.size || content.data[0] == '"' || content.data[0] == '}');
}

/* The Trace Event Format allows a top-level array without its closing bracket. */
static void close_top_level_array(struct buffer *data)
{
	text_t text = text_trim(buffer_get_text(data));
	if (!text_starts_with(text, TEXT("[")) || text_ends_with(text, TEXT("]")))
		return;
	buffer_commit(data, text.data + text.size - text_ends_with(text, TEXT(",")));
	buffer_puts(data, "]");
}

static bool matches_signature(const struct json *json, struct json_signature signature)
{
	return signature.key && text_equal(json->key, text_from_string(signature.key)) &&
	       json_is(json, signature.first_character);
}

/* Returns whether the current value identifies a format. An unsupported one is an error. */
static bool identify_json_value(struct reader *reader)
{
	FOR_EACH_FORMAT(format) {
		for (size_t i = 0; i < ARRAY_SIZE((*format)->signatures); i++) {
			if (matches_signature(&reader->json, (*format)->signatures[i]))
				reader->format = *format;
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(unsupported_json_formats); i++) {
		if (matches_signature(&reader->json, unsupported_json_formats[i].signature))
			error_record(&reader->result.error, NOT_A_PROFILE, "%s",
				     unsupported_json_formats[i].message);
	}
	return reader->format || reader->result.error.code;
}

static int detect_json_format(struct reader *reader)
{
	struct json *json = &reader->json;
	struct error *error = &reader->result.error;
	if (input_read_all(&reader->input))
		return error->code;
	close_top_level_array(&reader->input.data);
	if (json_open(json, &reader->input.data, error) || identify_json_value(reader))
		return error->code;

	FOR_EACH_MEMBER(json) {
		if (json->key.size && identify_json_value(reader)) {
			json_rewind(json);
			return error->code;
		}
	}
	return error_set(
		error, NOT_A_PROFILE,
		"this JSON is not a profile: it has no \"nodes\", \"head\", \"topDownRoot\", \"allocations\", \"traceEvents\" or \"profiles\"");
}

/* Returns whether a format recognized the input. */
static bool try_formats(struct reader *reader, size_t prefix_size, bool is_binary)
{
	FOR_EACH_FORMAT(format) {
		/* A previous format may have reallocated the data. */
		text_t prefix = { reader->input.data.data, prefix_size };
		if (!(*format)->recognize || (*format)->is_binary != is_binary)
			continue;
		if ((*format)->recognize(reader, prefix)) {
			reader->format = *format;
			return true;
		}
	}
	return false;
}

static int report_unknown_format(struct error *error)
{
	struct buffer list = {};
	FOR_EACH_FORMAT(format) {
		if ((*format)->description)
			buffer_printf(&list, "%s%s", list.size ? ", " : "", (*format)->description);
	}
	int err = error_set(error, NOT_A_PROFILE, "not a profile: expected one of %.*s",
			    (int)list.size, buffer_get_text(&list).data);
	buffer_free(&list);
	return err;
}

/* A symbol in a text format may contain a control character, so those formats are tried second. */
static int detect_binary_format(struct reader *reader, text_t prefix)
{
	struct error *error = &reader->result.error;
	bool has_nul = memchr(prefix.data, '\0', prefix.size);
	if (try_formats(reader, prefix.size, true))
		return error->code;
	/* Some text resembles truncated protobuf. */
	bool may_be_text =
		!error->code || (error->code == -EINVAL && reader->input.at_end && !has_nul);
	if (may_be_text && try_formats(reader, prefix.size, false)) {
		error_clear(error);
		return 0;
	}
	return report_unknown_format(error);
}

int detect_format(struct reader *reader)
{
	struct input *input = &reader->input;
	struct error *error = &reader->result.error;
	if (input_fill(input, PREFIX_SIZE))
		return error->code;
	text_t prefix = buffer_get_text(&input->data), trimmed = text_trim(prefix);
	if (!trimmed.size && input->at_end)
		return error_set(error, ENODATA, "the file is empty");
	for (size_t i = 0; i < ARRAY_SIZE(unsupported_formats); i++) {
		if (text_starts_with(prefix, unsupported_formats[i].magic))
			return error_set(error, ENOTSUP, "%s", unsupported_formats[i].message);
	}

	if (has_control_characters(prefix))
		return detect_binary_format(reader, prefix);
	if (is_json(trimmed))
		return detect_json_format(reader);
	if (text_contains(trimmed, TEXT("\r")) && !text_contains(prefix, TEXT("\n")))
		return error_set(error, ENOTSUP,
				 "its lines end in CR alone; save it with LF or CRLF");
	return try_formats(reader, prefix.size, false) ? error->code : report_unknown_format(error);
}

const struct input_format *find_format_by_extension(const char *path)
{
	const struct input_format *found = nullptr;
	const char *suffix = basename(path);
	FOR_EACH_FORMAT(format) {
		for (const char *const *extension = (*format)->extensions; *extension;
		     extension++) {
			const char *match = strstr(suffix, *extension);
			if (match) {
				found = *format;
				suffix = match;
			}
		}
	}
	return found;
}

static void strip_extensions(text_t *stem, const char *const *extensions)
{
	for (; *extensions; extensions++) {
		if (stem->size > strlen(*extensions) &&
		    text_ends_with(*stem, text_from_string(*extensions)))
			stem->size -= strlen(*extensions);
	}
}

text_t strip_input_extensions(const char *name)
{
	/* These do not identify a profile format. */
	static const char *const generic_extensions[] = {
		".gz", ".zst", ".lz4", ".json", ".raw", ".txt", ".perf", ".pb", ".prof", nullptr
	};
	text_t stem = text_from_string(name);
	strip_extensions(&stem, generic_extensions);
	FOR_EACH_FORMAT(format)
		strip_extensions(&stem, (*format)->extensions);
	return stem;
}
