/*
 * Copies ResourceProfiles from one OTLP message to another, with the dictionary entries that they
 * use. Only indices are rewritten. This both adds a profile to a segment and extracts one.
 */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "profile/proto/fields.h"

struct otlp_source_entry {
	text_t bytes;
	/* The entry's index in the destination, valid if `generation` is the source's. */
	uint32_t destination_index, generation;
};

/* An indexed message. It starts zeroed, and reuses its memory. */
struct otlp_source {
	VECTOR(text_t) resources;
	VECTOR(struct otlp_source_entry) tables[OTLP_STACKS + 1]; /* by field number */
	uint32_t generation;					  /* counts the copies */
};

/* A message under construction. Its dictionary has no duplicate entry. */
struct otlp_destination {
	struct buffer message;			 /* the ResourceProfiles so far */
	struct blob_set tables[OTLP_STACKS + 1]; /* by field number */
	struct buffer scratch[OTLP_STACKS + 1];	 /* for the entry that is being copied */
};

/* `source` points into `message`. Returns 0, -ENOMEM or -EBADMSG. */
[[nodiscard]] int otlp_source_open(struct otlp_source *source, text_t message);
void otlp_source_free(struct otlp_source *source);

/* Empties `destination`, which starts zeroed. Returns 0 or -ENOMEM. */
[[nodiscard]] int otlp_destination_reset(struct otlp_destination *destination);
void otlp_destination_free(struct otlp_destination *destination);

/*
 * Appends the ResourceProfiles `resource_index`. The mapping `*main_mapping` is copied before any
 * other, and is replaced with its index in `destination`. Returns 0, -ENOMEM or -EBADMSG, after
 * which `destination` must be reset.
 */
[[nodiscard]] int otlp_copy_resource(struct otlp_destination *destination,
				     struct otlp_source *source, uint32_t resource_index,
				     uint32_t *main_mapping);

/* The approximate size of the finished message. */
size_t otlp_destination_get_size(const struct otlp_destination *destination);

/* Appends the dictionary, which completes `destination->message`. Returns 0 or -ENOMEM. */
[[nodiscard]] int otlp_destination_finish(struct otlp_destination *destination);
