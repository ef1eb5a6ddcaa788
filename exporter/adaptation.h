/* The changes that a back end needs in a profile. The splitter applies them to each chunk. */
#pragma once

#include <stackpipe/profile.h>

#include "base/arena.h"
#include "base/error.h"

struct value_type_name {
	text_t type, unit;
};

struct adapted_column {
	uint32_t source_index; /* in the profile's sample types */
	struct value_type_name name;
};

/* Its texts point into the profile or into `arena`. */
struct adaptation {
	bool changes_profile; /* otherwise the spooled bytes can be sent unchanged */
	struct value_type_name period_type;
	struct adapted_column columns[STACKPIPE_MAX_SAMPLE_TYPES];
	uint32_t column_count;

	/* Optional. Compacts one sample's `labels` in place and returns the new count. */
	size_t (*filter_labels)(const struct adaptation *adaptation,
				const struct stackpipe_profile *profile,
				struct stackpipe_label *labels, size_t count);
	uint32_t max_label_count; /* for `filter_labels` */

	/* What the destination identifies the profile by, with `deduplicates_by_time`. */
	text_t series_name;
	char warning[ERROR_MESSAGE_SIZE]; /* what is omitted, or empty */
	struct arena arena;
};

/* Makes `adaptation`, which is zeroed or was used before, leave `profile` unchanged. */
void adaptation_reset(struct adaptation *adaptation, const struct stackpipe_profile *profile);

/* Appends a clause to the warning. */
PRINTF(2) void adaptation_add_warning(struct adaptation *adaptation, const char *format, ...);

void adaptation_free(struct adaptation *adaptation);
