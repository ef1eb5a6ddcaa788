#include "base/zstd_compressor.h"

#include <zstd.h>

#include "base/shared_library.h"

static struct {
	LIBRARY_FUNCTION(ZSTD_createCCtx);
	LIBRARY_FUNCTION(ZSTD_freeCCtx);
	LIBRARY_FUNCTION(ZSTD_CCtx_setParameter);
	LIBRARY_FUNCTION(ZSTD_compress2);
	LIBRARY_FUNCTION(ZSTD_isError);
} zstd;

int zstd_compress(struct buffer *output, text_t bytes, int level, struct error *error)
{
	static const struct library_symbol symbols[] = {
		LIBRARY_SYMBOL(zstd, ZSTD_createCCtx),	      LIBRARY_SYMBOL(zstd, ZSTD_freeCCtx),
		LIBRARY_SYMBOL(zstd, ZSTD_CCtx_setParameter), LIBRARY_SYMBOL(zstd, ZSTD_compress2),
		LIBRARY_SYMBOL(zstd, ZSTD_isError),
	};
	int err = shared_library_load("libzstd.so.1", symbols, ARRAY_SIZE(symbols), error);
	if (err)
		return err;

	size_t capacity = ZSTD_COMPRESSBOUND(bytes.size);
	char *frame = buffer_reserve(output, capacity);
	ZSTD_CCtx *context = frame ? zstd.ZSTD_createCCtx() : nullptr;
	if (!context)
		return error_set_no_memory(error);
	zstd.ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, level);
	zstd.ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	size_t size = zstd.ZSTD_compress2(context, frame, capacity, bytes.data, bytes.size);
	zstd.ZSTD_freeCCtx(context);
	/* The capacity is the worst case, so only an allocation can fail. */
	if (zstd.ZSTD_isError(size))
		return error_set_no_memory(error);
	buffer_commit(output, frame + size);
	return 0;
}
