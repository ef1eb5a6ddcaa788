#include "exporter/upload.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/gzip.h"

/* A size error for a smaller request is not about its size. */
static constexpr size_t MIN_SPLIT_SIZE = 4 * KIB;

/* A gzip member ends with its uncompressed size. */
static size_t get_uncompressed_size(text_t bytes)
{
	uint32_t size;
	if (!is_gzip(bytes) || bytes.size < 2 * sizeof(size))
		return bytes.size;
	memcpy(&size, bytes.data + bytes.size - sizeof(size), sizeof(size));
	return le32toh(size);
}

static int map_file(text_t *file, const char *path)
{
	struct stat status;
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int err = fd < 0 || fstat(fd, &status) ? -errno : 0;
	if (fd >= 0 && !err && status.st_size) {
		size_t size = (size_t)status.st_size;
		const char *data = mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
		if (data == MAP_FAILED)
			err = -errno;
		else
			*file = (text_t){ data, size };
	}
	close_fd(&fd);
	return err;
}

int upload_open(struct upload *upload, struct upload_context *context, const char *name,
		const char *tenant, struct error *error)
{
	char path[PATH_MAX];
	*upload = (struct upload){ .context = context,
				   .name = name,
				   .tenant = tenant,
				   .max_sample_count = (uint32_t)MIN(
					   context->destination->max_samples, UINT32_MAX),
				   .max_size = context->destination->max_size };
	spool_format_path(context->spool, name, path);
	int err = map_file(&upload->file, path);
	if (err)
		return error_set(error, -err, "cannot read %s: %s", path, strerror(-err));

	upload->progress = spool_load_progress(context->spool, name);
	if (!upload->file.size) /* a profile without samples */
		upload->state = UPLOAD_COMPLETE;
	else if (upload->progress.sample_count ||
		 get_uncompressed_size(upload->file) > upload->max_size)
		upload->state = UPLOAD_CHUNKED;
	if (upload->progress.rejected_count)
		result_set(&upload->result, OUTCOME_REJECTED, "%u chunk%s of %s had been rejected",
			   upload->progress.rejected_count,
			   get_plural_suffix(upload->progress.rejected_count), name);
	return 0;
}

static void release_splitter(struct upload *upload)
{
	if (upload->context->spare_splitter)
		splitter_free(upload->splitter);
	else
		upload->context->spare_splitter = upload->splitter;
	upload->splitter = nullptr;
	upload->decoded = nullptr;
}

void upload_close(struct upload *upload)
{
	if (upload->context)
		release_splitter(upload);
	if (upload->file.size)
		munmap((void *)upload->file.data, upload->file.size);
	http_request_free(&upload->request);
	buffer_free(&upload->chunk);
	*upload = (struct upload){};
}

void upload_context_free(struct upload_context *context)
{
	series_times_free(&context->series_times);
	splitter_free(context->spare_splitter);
}

size_t upload_get_size(const struct upload *upload)
{
	return upload->splitter ? get_uncompressed_size(upload->file)
				: MAX(upload->request.body.size, upload->file.size);
}

/* Requests */

static bool needs_decoding(const struct upload *upload)
{
	const struct destination *destination = upload->context->destination;
	return !upload->decoded &&
	       (upload->state == UPLOAD_CHUNKED || destination->backend->needs_profile ||
		destination->max_samples < UINT32_MAX);
}

static int decode_profile(struct upload *upload, struct error *error)
{
	struct upload_context *context = upload->context;
	const struct backend *backend = context->destination->backend;
	upload->splitter =
		context->spare_splitter ? context->spare_splitter : splitter_new(context->encoding);
	context->spare_splitter = nullptr;
	if (!upload->splitter)
		return error_set_no_memory(error);

	char path[PATH_MAX];
	spool_format_path(context->spool, upload->name, path);
	int err = splitter_load(upload->splitter, path, &upload->decoded, error);
	if (err)
		return err;
	struct adaptation *adaptation = &upload->decoded->adaptation;
	if (backend->adapt_profile &&
	    (err = backend->adapt_profile(upload->decoded->profile, upload->tenant, adaptation,
					  error)))
		return err;

	upload->total_sample_count = upload->decoded->profile->sample_count;
	if (upload->result.outcome == OUTCOME_ACCEPTED && *adaptation->warning)
		result_set(&upload->result, OUTCOME_ACCEPTED, "%s", adaptation->warning);
	if (adaptation->changes_profile || upload->total_sample_count > upload->max_sample_count)
		upload->state = UPLOAD_CHUNKED;
	return 0;
}

static uint64_t hash_text(text_t text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text.data, text.size, seed);
}

/* Moves the current request past any millisecond that another request of its series has used. */
static int reserve_series_time(struct upload *upload, struct error *error)
{
	const struct decoded_profile *decoded = upload->decoded;
	struct spool_progress *progress = &upload->progress;
	if (!upload->context->destination->backend->deduplicates_by_time)
		return 0;

	uint64_t series = hash_text(decoded->adaptation.series_name, 0);
	series = hash_text(decoded->adaptation.period_type.type, series);
	uint64_t owner = hash_text(text_from_string(upload->name), progress->first_sample);
	int64_t start_millis = decoded->start_nanos / MILLISECOND;
	int64_t millis = start_millis + progress->time_offset_millis;
	if (series_times_reserve(&upload->context->series_times, series, owner, &millis))
		return error_set_no_memory(error);
	progress->time_offset_millis = (uint32_t)(millis - start_millis);
	if (progress->time_offset_millis)
		upload->state = UPLOAD_CHUNKED;
	return 0;
}

static void record_rejection(struct upload *upload, const struct export_result *result)
{
	upload->result = *result;
	if (result->outcome != OUTCOME_OUTSIDE_WINDOW)
		upload->result.outcome = OUTCOME_REJECTED;
	upload->progress.rejected_count++;
}

static void advance_chunk(struct upload *upload)
{
	struct spool_progress *progress = &upload->progress;
	progress->first_sample += progress->sample_count;
	progress->time_offset_millis++;
	if (upload->request_size < upload->max_size / 2)
		progress->sample_count *= 2;
	if (upload->state == UPLOAD_UNCHANGED ||
	    progress->first_sample >= upload->total_sample_count)
		upload->state = UPLOAD_COMPLETE;
}

static int encode_chunk(struct upload *upload, struct error *error)
{
	const struct destination *destination = upload->context->destination;
	struct spool_progress *progress = &upload->progress;
	uint32_t max_count =
		MIN(upload->total_sample_count - progress->first_sample, upload->max_sample_count);
	progress->sample_count =
		progress->sample_count ? MIN(progress->sample_count, max_count) : max_count;
	struct chunk_spec spec = { progress->first_sample, progress->sample_count,
				   .max_size = upload->max_size };
	if (destination->backend->deduplicates_by_time)
		spec.time_offset_nanos = progress->time_offset_millis * MILLISECOND;
	return splitter_encode_chunk(upload->splitter, &spec, &upload->chunk, error);
}

/* Encodes the next chunk that fits, skipping any sample that alone does not. */
static int prepare_chunk(struct upload *upload, struct error *error)
{
	struct spool_progress *progress = &upload->progress;
	while (progress->first_sample < upload->total_sample_count) {
		int err = reserve_series_time(upload, error);
		if (!err)
			err = encode_chunk(upload, error);
		if (err != -EFBIG)
			return err;

		if (progress->sample_count > 1) {
			progress->sample_count = (progress->sample_count + 1) / 2;
		} else {
			struct export_result result = {};
			result_set(&result, OUTCOME_REJECTED, "%s", error->message);
			record_rejection(upload, &result);
			upload->request_size = 0;
			advance_chunk(upload);
		}
		error_clear(error);
	}
	upload->state = UPLOAD_COMPLETE;
	return 0;
}

static int build_request(struct upload *upload, struct error *error)
{
	const struct decoded_profile *decoded = upload->decoded;
	struct payload payload = { .bytes = upload->state == UPLOAD_CHUNKED
						    ? buffer_get_text(&upload->chunk)
						    : upload->file,
				   .tenant = upload->tenant };
	if (decoded) {
		payload.profile = decoded->profile;
		payload.adaptation = &decoded->adaptation;
		payload.start_nanos = decoded->start_nanos;
		payload.end_nanos = decoded->end_nanos;
	}
	upload->request_size = get_uncompressed_size(payload.bytes);
	http_request_free(&upload->request);
	upload->context->destination->backend->build_request(&payload, &upload->request);
	return http_request_has_failed(&upload->request) ? error_set_no_memory(error) : 0;
}

static int prepare_request(struct upload *upload, struct error *error)
{
	const struct spool_progress *progress = &upload->progress;
	int err = needs_decoding(upload) ? decode_profile(upload, error) : 0;
	if (!err && upload->state == UPLOAD_UNCHANGED)
		err = reserve_series_time(upload, error);
	if (!err && upload->state == UPLOAD_CHUNKED)
		err = prepare_chunk(upload, error);
	if (err || upload->state == UPLOAD_COMPLETE || (err = build_request(upload, error)))
		return err;

	bool is_chunked = upload->state == UPLOAD_CHUNKED;
	/* A retry must repeat the range and the time, unless it would choose them anyway. */
	if (is_chunked &&
	    (progress->sample_count < upload->total_sample_count || progress->time_offset_millis))
		spool_save_progress(upload->context->spool, upload->name, progress);
	if (!is_chunked ||
	    progress->first_sample + progress->sample_count == upload->total_sample_count)
		release_splitter(upload);
	return 0;
}

/* The errors of the readers, the normalizer and the back ends for an invalid profile. */
static bool is_content_error(int err)
{
	return err == -EINVAL || err == -ENOMSG || err == -E2BIG || err == -EOVERFLOW ||
	       err == -EMSGSIZE;
}

int upload_prepare_request(struct upload *upload, struct error *error)
{
	int err = upload->state == UPLOAD_COMPLETE ? 0 : prepare_request(upload, error);
	if (!is_content_error(err))
		return err;
	result_set(&upload->result, OUTCOME_REJECTED, "%s", error->message);
	upload->state = UPLOAD_COMPLETE;
	error_clear(error);
	return 0;
}

/* Results */

bool upload_can_split(const struct upload *upload, const struct export_result *result)
{
	if (upload->state == UPLOAD_CHUNKED && upload->progress.sample_count == 1)
		return false;
	return result->outcome == OUTCOME_TOO_MANY_SAMPLES ||
	       upload->request_size >= MIN_SPLIT_SIZE;
}

static void shrink_chunk(struct upload *upload, enum outcome outcome)
{
	struct spool_progress *progress = &upload->progress;
	size_t size = upload->request_size;
	if (upload->state == UPLOAD_UNCHANGED)
		progress->sample_count = upload->total_sample_count; /* 0 if it was not decoded */
	progress->sample_count = (progress->sample_count + 1) / 2;
	if (outcome == OUTCOME_TOO_MANY_SAMPLES)
		upload->max_sample_count = MAX(progress->sample_count, 1);
	else
		upload->max_size = upload->state == UPLOAD_UNCHANGED ? size - size / 4 : size - 1;
	upload->state = UPLOAD_CHUNKED;
}

void upload_apply_result(struct upload *upload, const struct export_result *result)
{
	if (result_is_size_error(result) && upload_can_split(upload, result)) {
		shrink_chunk(upload, result->outcome);
		return;
	}
	if (result->outcome != OUTCOME_ACCEPTED)
		record_rejection(upload, result);
	else if (upload->result.outcome == OUTCOME_ACCEPTED && *result->message)
		upload->result = *result;
	advance_chunk(upload);
}
