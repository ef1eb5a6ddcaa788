#include "compaction/transcoder.h"

#include "base/limits.h"

static int read_records(struct transcoder *transcoder, text_t bytes, int64_t time_nanos,
			struct error *error)
{
	struct reader *reader = &transcoder->reader;
	int err = read_profile_from_memory(reader, bytes, transcoder->writer, time_nanos);
	if (err) {
		stackpipe_abort(transcoder->writer);
		return error_set(error, -err, "%s", reader->result.error.message);
	}
	err = stackpipe_commit(transcoder->writer, &reader->info);
	if (err)
		return error_set(error, -err, "cannot decode the profile: %s", strerror(-err));
	return 0;
}

int transcoder_decode(struct transcoder *transcoder, text_t bytes, int64_t time_nanos,
		      struct error *error)
{
	if (!transcoder->writer)
		transcoder->writer = stackpipe_writer_new();
	if (!transcoder->normalizer)
		transcoder->normalizer = stackpipe_normalizer_new();
	if (!transcoder->writer || !transcoder->normalizer)
		return error_set_no_memory(error);
	int err = read_records(transcoder, bytes, time_nanos, error);
	if (err)
		return err;

	size_t size;
	const void *records = stackpipe_writer_bytes(transcoder->writer, &size);
	struct stackpipe_options options = { sizeof(options), STACKPIPE_SAMPLE_PER_CONTEXT };
	err = stackpipe_normalize(transcoder->normalizer, records, size, &options,
				  &transcoder->profile);
	if (err)
		return error_set(error, -err, "%s",
				 stackpipe_normalizer_error(transcoder->normalizer));
	return profile_compute_fingerprint(transcoder->profile, &transcoder->fingerprint, error);
}

int transcoder_encode(struct transcoder *transcoder, encode_fn *encode, text_t *bytes,
		      struct error *error)
{
	struct encoding encoding = { .encoder = &(struct stackpipe_encoder){ .encode = encode } };
	int err = encode_profile_as(&encoding, transcoder->profile, MAX_OUTPUT_BYTES,
				    &transcoder->encoded, &transcoder->scratch);
	*bytes = buffer_get_text(&transcoder->encoded);
	return err ? error_set(error, -err, "cannot encode the profile: %s", strerror(-err)) : 0;
}

void transcoder_free(struct transcoder *transcoder)
{
	reader_free(&transcoder->reader);
	stackpipe_writer_free(transcoder->writer);
	stackpipe_normalizer_free(transcoder->normalizer);
	buffer_free(&transcoder->encoded);
	buffer_free(&transcoder->scratch);
}
