#include "base/gzip.h"

#include <errno.h>
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

int gzip_compress(struct buffer *out, text_t bytes)
{
	struct {
		struct isal_zstream stream;
		uint8_t level_buffer[ISAL_DEF_LVL1_DEFAULT];
	} *state = malloc(sizeof(*state));
	/* What cannot be compressed is stored, in blocks of 64 KiB with a 5-byte header. */
	size_t max_size = bytes.size + bytes.size / KIB + KIB;
	uint8_t *destination = state ? buffer_reserve(out, max_size) : nullptr;
	int err = -ENOMEM;
	if (destination) {
		struct isal_zstream *stream = &state->stream;
		isal_deflate_stateless_init(stream);
		stream->hist_bits = 0; /* the whole window; the init call does not set it */
		stream->level = 1;
		stream->level_buf = state->level_buffer;
		stream->level_buf_size = sizeof(state->level_buffer);
		stream->gzip_flag = IGZIP_GZIP;
		stream->end_of_stream = true;
		stream->next_in = (uint8_t *)bytes.data;
		stream->avail_in = (uint32_t)bytes.size;
		stream->next_out = destination;
		stream->avail_out = (uint32_t)max_size;
		err = isal_deflate_stateless(stream) == COMP_OK ? 0 : -ENOMEM;
		out->size += err ? 0 : stream->total_out;
	}
	free(state);
	return err;
}

struct gunzip {
	struct inflate_state state;
};

struct gunzip *gunzip_new(void)
{
	struct gunzip *gunzip = malloc(sizeof(*gunzip));
	if (gunzip) {
		isal_inflate_init(&gunzip->state);
		gunzip->state.crc_flag = ISAL_GZIP;
	}
	return gunzip;
}

void gunzip_free(struct gunzip *gunzip)
{
	free(gunzip);
}

bool gunzip_is_complete(const struct gunzip *gunzip)
{
	return gunzip->state.block_state == ISAL_BLOCK_FINISH;
}

ssize_t gunzip_read(struct gunzip *gunzip, text_t *input, char *out, size_t size)
{
	struct inflate_state *state = &gunzip->state;
	if (gunzip_is_complete(gunzip)) {
		/* Tape and block devices pad with zeros, and gzip itself accepts that. */
		while (input->size && !input->data[0])
			*input = text_skip(*input, 1);
		if (!input->size)
			return 0;
		isal_inflate_reset(state);
		state->crc_flag = ISAL_GZIP;
	}

	uint32_t available = (uint32_t)MIN(input->size, GIB);
	state->next_in = (uint8_t *)input->data;
	state->avail_in = available;
	state->next_out = (uint8_t *)out;
	state->avail_out = (uint32_t)MIN(size, GIB);
	if (isal_inflate(state) != ISAL_DECOMP_OK)
		return -EBADMSG;
	*input = text_skip(*input, available - state->avail_in);
	return (char *)state->next_out - out;
}
