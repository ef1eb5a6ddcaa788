/* One profile of a request, with what the request says about it. */
#pragma once

#include "producer/readers/reader_state.h"

constexpr uint32_t MAX_UPLOAD_ATTRIBUTES = 64;

struct upload_attribute {
	text_t key, value;
};

/* Borrows its texts. */
struct upload {
	text_t content;	   /* in any format of the readers, and not compressed */
	text_t jfr_labels; /* as in struct reader */
	text_t service;
	uint32_t attribute_count;
	struct upload_attribute attributes[MAX_UPLOAD_ATTRIBUTES]; /* of the resource */

	/* These are 0 or empty if the request does not give them. */
	int64_t from_nanos, until_nanos;
	int64_t sample_rate;	/* in hertz */
	text_t units;		/* of a format that has no sample types */
	text_t contention_kind; /* "mutex" or "block", whose sample types Go names alike */

	bool is_delta;
	bool has_end_as_start; /* the content's start time is really the end of its period */
};

/* Reads uploads. A zeroed one is ready for use, and reuses its memory. */
struct upload_reader {
	struct reader reader;
	const struct upload *upload;
};

[[nodiscard]] int upload_add_attribute(struct upload *upload, text_t key, text_t value,
				       struct error *error);

/*
 * Adds `upload` to `writer`, which the caller then commits with `reader->reader.info`, or aborts
 * after an error. `now` is the time of a profile that has no other.
 */
[[nodiscard]] int upload_read(struct upload_reader *reader, const struct upload *upload,
			      struct stackpipe_writer *writer, int64_t now, struct error *error);

/* Computes an id that is the same when a client repeats a request. */
void upload_compute_id(const struct upload *upload, int64_t time_nanos,
		       uint8_t id[static STACKPIPE_ID_SIZE]);
