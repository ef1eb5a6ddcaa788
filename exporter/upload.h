/*
 * The requests that deliver one spooled profile: the file unchanged if the destination takes that,
 * or else a sequence of chunks. Progress is saved in the spool, so a later upload resumes from it.
 *
 *	upload_open()
 *	while (upload_prepare_request() == 0 && upload.state != UPLOAD_COMPLETE)
 *		send upload.request, then upload_apply_result()
 *	upload_close()
 */
#pragma once

#include "exporter/destination.h"
#include "exporter/series_times.h"
#include "exporter/splitter.h"
#include "exporter/spool.h"

/* What the uploads to one destination share. The caller sets the first three fields. */
struct upload_context {
	const struct destination *destination;
	const struct encoding *encoding;
	const struct spool *spool;
	struct series_times series_times;
	struct splitter *spare_splitter;
};

enum upload_state {
	UPLOAD_UNCHANGED, /* the request's body is the file */
	UPLOAD_CHUNKED,	  /* the request's body is the chunk that `progress` describes */
	UPLOAD_COMPLETE,
};

struct upload {
	enum upload_state state;
	struct http_request request;
	/* Once complete: OUTCOME_ACCEPTED, OUTCOME_REJECTED or OUTCOME_OUTSIDE_WINDOW. */
	struct export_result result;
	text_t file;

	struct upload_context *context;
	const char *name, *tenant;
	struct splitter *splitter; /* held only while more chunks are expected */
	struct decoded_profile *decoded;
	struct spool_progress progress;
	uint32_t total_sample_count, max_sample_count;
	size_t max_size, request_size; /* before compression */
	struct buffer chunk;
};

/* `name` and `tenant` must outlive the upload. Call upload_close() after a failure too. */
[[nodiscard]] int upload_open(struct upload *upload, struct upload_context *context,
			      const char *name, const char *tenant, struct error *error);

/* Builds the next request, or completes the upload. An error is local, and worth a retry. */
[[nodiscard]] int upload_prepare_request(struct upload *upload, struct error *error);

/* Whether a smaller request could avoid `result`, which is about the request's size. */
bool upload_can_split(const struct upload *upload, const struct export_result *result);

/* Applies a final `result` of the prepared request: one that asks for no identical retry. */
void upload_apply_result(struct upload *upload, const struct export_result *result);

/* The approximate number of bytes that the upload holds in memory. */
size_t upload_get_size(const struct upload *upload);

void upload_close(struct upload *upload);
void upload_context_free(struct upload_context *context);
