/*
 * Encoders turn a normalized profile into bytes. The built-in ones and plug-ins have this one
 * interface. A plug-in is a shared object that needs only these headers, and defines:
 *
 *	static int encode(const struct stackpipe_profile *profile, struct stackpipe_output *output)
 *	{
 *		return stackpipe_write(output, "hello\n", 6);
 *	}
 *
 *	const struct stackpipe_encoder stackpipe_encoder = {
 *		.abi = STACKPIPE_ENCODER_ABI, .name = "hello", .extension = ".txt",
 *		.encode = encode,
 *	};
 *
 * `--encoder FILE.so` runs it in a process of its own, one profile at a time, and stores the bytes.
 */
#ifndef STACKPIPE_ENCODER_H
#define STACKPIPE_ENCODER_H

#include <string.h>

#include "profile.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Covers this header and <stackpipe/profile.h>. A plug-in with an unknown number is refused. */
#define STACKPIPE_ENCODER_ABI 1

enum stackpipe_dialect {
	STACKPIPE_DIALECT_STANDARD,
	STACKPIPE_DIALECT_DATADOG,
};

/* What the datadog dialect does with the column of a frame that is missing a source map. */
enum stackpipe_columns {
	STACKPIPE_COLUMNS_DROP,
	STACKPIPE_COLUMNS_PACK,
	STACKPIPE_COLUMNS_EMIT,
};

struct stackpipe_output {
	/* The bytes so far. After writing to reserved capacity, add the size to `size`. */
	char *data;
	size_t size, capacity;
	/* Reserves `extra` more bytes. Returns 0, -ENOMEM, or -EFBIG past the size limit. */
	int (*grow)(struct stackpipe_output *output, size_t extra);
	uint32_t dialect; /* enum stackpipe_dialect */
	uint32_t columns; /* enum stackpipe_columns */
};

/* Reserves `size` writable bytes at the end of the output. It may move `data`. */
static inline int stackpipe_reserve(struct stackpipe_output *output, size_t size)
{
	return size < output->capacity - output->size ? 0 : output->grow(output, size);
}

static inline int stackpipe_write(struct stackpipe_output *output, const void *data, size_t size)
{
	int err = stackpipe_reserve(output, size);
	if (!err && size) {
		memcpy(output->data + output->size, data, size);
		output->size += size;
	}
	return err;
}

struct stackpipe_encoder {
	uint64_t abi;	       /* STACKPIPE_ENCODER_ABI */
	const char *name;      /* lower-case letters, digits, '-' and '_' */
	const char *extension; /* of its files: a '.', then the same and '.'; ".gz" gzips them */
	/* Both arguments are valid during the call. Returns 0, or a negative errno for no file. */
	int (*encode)(const struct stackpipe_profile *profile, struct stackpipe_output *output);
};

/* What a plug-in defines. */
extern __attribute__((visibility("default"))) const struct stackpipe_encoder stackpipe_encoder;

struct stackpipe_encode_options {
	uint64_t size;	    /* sizeof(struct stackpipe_encode_options) */
	const char *format; /* as for --format; NULL means "pprof" */
	uint32_t dialect;   /* enum stackpipe_dialect */
	uint32_t columns;   /* enum stackpipe_columns */
	uint64_t gzip;	    /* 1 to compress */
			    /* Append only. No padding. Zero keeps the old behaviour. */
};

/*
 * Runs a built-in encoder in process, from any thread. `options` may be NULL. The caller frees
 * `*bytes` with free(). Returns 0, -EINVAL for bad options, -EFBIG past the limit, or -ENOMEM.
 */
int stackpipe_encode(const struct stackpipe_profile *profile,
		     const struct stackpipe_encode_options *options, void **bytes, size_t *size);

#ifdef __cplusplus
}
#endif

#endif
