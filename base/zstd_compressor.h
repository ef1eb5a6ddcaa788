/* zstd compression. The library is loaded on first use. base/decompressor.h reads the result. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Appends `bytes` as one frame with a checksum. Returns 0, -ENOMEM or -ELIBACC. */
[[nodiscard]] int zstd_compress(struct buffer *output, text_t bytes, int level,
				struct error *error);
