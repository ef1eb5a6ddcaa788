#include "base/decompressor.h"

#include <lz4frame.h>
#include <zstd.h>

#include "base/gzip.h"
#include "base/shared_library.h"

static int create_gzip(struct decompressor *decompressor, struct error *error)
{
	decompressor->context = gunzip_new();
	return decompressor->context ? 0 : error_set_no_memory(error);
}

static void destroy_gzip(void *context)
{
	gunzip_free(context);
}

static ssize_t read_gzip(struct decompressor *decompressor, text_t *input, char *output,
			 size_t capacity)
{
	ssize_t size = gunzip_read(decompressor->context, input, output, capacity);
	decompressor->is_complete = gunzip_is_complete(decompressor->context);
	decompressor->cause = "invalid block or checksum";
	return size;
}

static struct {
	LIBRARY_FUNCTION(ZSTD_createDCtx);
	LIBRARY_FUNCTION(ZSTD_freeDCtx);
	LIBRARY_FUNCTION(ZSTD_decompressStream);
	LIBRARY_FUNCTION(ZSTD_isError);
	LIBRARY_FUNCTION(ZSTD_getErrorName);
} zstd;

/* pzstd starts its output with a skippable frame. */
static bool is_zstd(text_t prefix)
{
	return text_starts_with(prefix, TEXT("\x28\xb5\x2f\xfd")) ||
	       text_starts_with(prefix, TEXT("\x50\x2a\x4d\x18"));
}

static int create_zstd(struct decompressor *decompressor, struct error *error)
{
	static const struct library_symbol symbols[] = {
		LIBRARY_SYMBOL(zstd, ZSTD_createDCtx),	     LIBRARY_SYMBOL(zstd, ZSTD_freeDCtx),
		LIBRARY_SYMBOL(zstd, ZSTD_decompressStream), LIBRARY_SYMBOL(zstd, ZSTD_isError),
		LIBRARY_SYMBOL(zstd, ZSTD_getErrorName),
	};
	int err = shared_library_load("libzstd.so.1", symbols, ARRAY_SIZE(symbols), error);
	if (err)
		return err;
	decompressor->context = zstd.ZSTD_createDCtx();
	return decompressor->context ? 0 : error_set_no_memory(error);
}

static void destroy_zstd(void *context)
{
	zstd.ZSTD_freeDCtx(context);
}

/* Both libraries return 0 at the end of a frame, but not from a later call that does nothing. */
static ssize_t finish_read(struct decompressor *decompressor, text_t *input, size_t consumed_size,
			   size_t output_size, size_t result)
{
	if (consumed_size || output_size)
		decompressor->is_complete = !result;
	*input = text_skip(*input, consumed_size);
	return (ssize_t)output_size;
}

static ssize_t read_zstd(struct decompressor *decompressor, text_t *input, char *output,
			 size_t capacity)
{
	ZSTD_inBuffer source = { input->data, input->size };
	ZSTD_outBuffer destination = { .size = capacity };
	destination.dst = output;
	size_t result = zstd.ZSTD_decompressStream(decompressor->context, &destination, &source);
	if (!zstd.ZSTD_isError(result))
		return finish_read(decompressor, input, source.pos, destination.pos, result);
	decompressor->cause = zstd.ZSTD_getErrorName(result);
	return -EBADMSG;
}

static struct {
	LIBRARY_FUNCTION(LZ4F_createDecompressionContext);
	LIBRARY_FUNCTION(LZ4F_freeDecompressionContext);
	LIBRARY_FUNCTION(LZ4F_decompress);
	LIBRARY_FUNCTION(LZ4F_isError);
	LIBRARY_FUNCTION(LZ4F_getErrorName);
} lz4;

static bool is_lz4(text_t prefix)
{
	return text_starts_with(prefix, TEXT("\x04\x22\x4d\x18"));
}

static int create_lz4(struct decompressor *decompressor, struct error *error)
{
	static const struct library_symbol symbols[] = {
		LIBRARY_SYMBOL(lz4, LZ4F_createDecompressionContext),
		LIBRARY_SYMBOL(lz4, LZ4F_freeDecompressionContext),
		LIBRARY_SYMBOL(lz4, LZ4F_decompress),
		LIBRARY_SYMBOL(lz4, LZ4F_isError),
		LIBRARY_SYMBOL(lz4, LZ4F_getErrorName),
	};
	int err = shared_library_load("liblz4.so.1", symbols, ARRAY_SIZE(symbols), error);
	if (err)
		return err;
	LZ4F_dctx *context = nullptr;
	lz4.LZ4F_createDecompressionContext(&context, LZ4F_VERSION);
	decompressor->context = context;
	return context ? 0 : error_set_no_memory(error);
}

static void destroy_lz4(void *context)
{
	lz4.LZ4F_freeDecompressionContext(context);
}

static ssize_t read_lz4(struct decompressor *decompressor, text_t *input, char *output,
			size_t capacity)
{
	size_t consumed_size = input->size, output_size = capacity;
	size_t result = lz4.LZ4F_decompress(decompressor->context, output, &output_size,
					    input->data, &consumed_size, nullptr);
	if (!lz4.LZ4F_isError(result))
		return finish_read(decompressor, input, consumed_size, output_size, result);
	decompressor->cause = lz4.LZ4F_getErrorName(result);
	return -EBADMSG;
}

static const struct compression_format formats[] = {
	{ "gzip", is_gzip, create_gzip, destroy_gzip, read_gzip },
	{ "zstd", is_zstd, create_zstd, destroy_zstd, read_zstd },
	{ "lz4", is_lz4, create_lz4, destroy_lz4, read_lz4 },
};

const struct compression_format *compression_detect_format(text_t prefix)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (formats[i].has_magic(prefix))
			return &formats[i];
	}
	return nullptr;
}

int decompressor_open(struct decompressor *decompressor, const struct compression_format *format,
		      struct error *error)
{
	*decompressor = (struct decompressor){ .format = format };
	return format->create(decompressor, error);
}

void decompressor_close(struct decompressor *decompressor)
{
	if (decompressor->context)
		decompressor->format->destroy(decompressor->context);
	*decompressor = (struct decompressor){};
}

static int read_all_frames(struct decompressor *decompressor, struct buffer *output, text_t input,
			   size_t max_size, struct error *error)
{
	static constexpr size_t CHUNK_SIZE = 128 * KIB;
	for (ssize_t size = 1; size || input.size; output->size += (size_t)size) {
		char *chunk = buffer_reserve(output, CHUNK_SIZE);
		if (!chunk)
			return error_set_no_memory(error);
		size = decompressor_read(decompressor, &input, chunk, CHUNK_SIZE);
		if (size < 0)
			return error_set(error, EBADMSG, "the %s data is damaged: %s",
					 decompressor->format->name, decompressor->cause);
		if (output->size + (size_t)size > max_size)
			return -EFBIG;
	}
	if (!decompressor->is_complete)
		return error_set(error, EBADMSG, "the %s data ends early: the file is truncated",
				 decompressor->format->name);
	return 0;
}

int decompress_all(struct buffer *output, text_t input, size_t max_size, struct error *error)
{
	buffer_clear(output);
	const struct compression_format *format = compression_detect_format(input);
	if (!format && input.size > max_size)
		return -EFBIG;
	if (!format)
		return buffer_append_text(output, input) ? 0 : error_set_no_memory(error);
	struct decompressor decompressor;
	int err = decompressor_open(&decompressor, format, error);
	if (!err)
		err = read_all_frames(&decompressor, output, input, max_size, error);
	decompressor_close(&decompressor);
	return err;
}
