#include "encoders/formats.h"

#include <errno.h>

#include "base/gzip.h"
#include "base/limits.h"

#define DESCRIBE(name, extension, ...)                                                             \
	{ { STACKPIPE_ENCODER_ABI, #name, extension, encode_##name }, __VA_ARGS__ },
const struct format formats[] = { OUTPUT_FORMATS(DESCRIBE){ { 0 } } };

const struct format *format_find_by_name(text_t name)
{
	for (const struct format *format = formats; format->encoder.name; format++) {
		if (text_equal(name, text_from_string(format->encoder.name)))
			return format;
	}
	return nullptr;
}

const struct format *format_find_by_path(const char *path, bool *gzip)
{
	text_t name = text_from_string(path);
	*gzip = text_ends_with(name, TEXT(".gz"));
	if (*gzip)
		name.size -= strlen(".gz");

	for (const struct format *format = formats; format->encoder.name; format++) {
		bool gzipped = format->gzipped_extension &&
			       text_ends_with(name, text_from_string(format->gzipped_extension));
		if (gzipped || text_ends_with(name, text_from_string(format->plain_extension))) {
			*gzip |= gzipped;
			return format;
		}
	}
	return nullptr;
}

struct bounded_output {
	struct stackpipe_output output;
	struct buffer *buffer;
	size_t limit;
};

static int grow_output(struct stackpipe_output *output, size_t extra)
{
	struct bounded_output *bounded = container_of(output, struct bounded_output, output);
	if (output->size > bounded->limit || extra > bounded->limit - output->size)
		return -EFBIG;

	bounded->buffer->size = output->size;
	if (!buffer_reserve(bounded->buffer, extra))
		return -ENOMEM;
	output->data = bounded->buffer->data;
	output->capacity = MIN(bounded->buffer->capacity, bounded->limit);
	return 0;
}

int encode_profile_as(const struct encoding *encoding, const struct stackpipe_profile *profile,
		      size_t limit, struct buffer *file, struct buffer *scratch)
{
	struct bounded_output bounded = {
		.output = { .grow = grow_output,
			    .dialect = encoding->dialect,
			    .columns = encoding->columns },
		.buffer = encoding->gzip ? scratch : file,
		.limit = MIN(limit, MAX_OUTPUT_BYTES),
	};
	buffer_clear(file);
	buffer_clear(scratch);
	int err = grow_output(&bounded.output, 0);
	if (!err)
		err = encoding->encoder->encode(profile, &bounded.output);
	if (err || bounded.output.size > bounded.output.capacity)
		return err < 0 ? err : -EINVAL;

	bounded.buffer->size = bounded.output.size;
	return encoding->gzip ? gzip_compress(file, buffer_get_text(scratch)) : 0;
}

int stackpipe_encode(const struct stackpipe_profile *profile,
		     const struct stackpipe_encode_options *options, void **bytes, size_t *size)
{
	*bytes = nullptr;
	*size = 0;
	struct stackpipe_encode_options copy;
	if (copy_sized_struct(&copy, sizeof(copy), options))
		return -EINVAL;
	const struct format *format =
		format_find_by_name(text_from_string(copy.format ? copy.format : "pprof"));
	if (!format || copy.dialect > STACKPIPE_DIALECT_DATADOG ||
	    copy.columns > STACKPIPE_COLUMNS_EMIT)
		return -EINVAL;

	struct encoding encoding = { &format->encoder, copy.dialect, copy.columns, copy.gzip };
	struct buffer file = {}, scratch = {};
	int err = encode_profile_as(&encoding, profile, MAX_OUTPUT_BYTES, &file, &scratch);
	buffer_free(&scratch);
	if (err)
		buffer_free(&file);
	*bytes = file.data;
	*size = file.size;
	return err;
}
