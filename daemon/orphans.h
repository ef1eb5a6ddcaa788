/* Data on disk that the configuration no longer covers. It is reported in the log and the
 * statistics. */
#pragma once

#include "base/json_writer.h"
#include "base/vector.h"
#include "shm/jobs.h"

enum orphan_type {
	ORPHAN_TENANT, /* the directory of a renamed or removed tenant, which is never deleted */
	ORPHAN_SPOOL,  /* the spool of a removed destination, which expires */
};

struct orphan {
	enum orphan_type type;
	char name[TENANT_NAME_SIZE]; /* of its directory */
	uint64_t bytes, files, expired_files;
};

typedef VECTOR(struct orphan) orphan_vector;

/* Applies the result of a sweep for `type`, and logs each new orphan. One that is gone keeps its
 * counter. */
void orphans_replace(orphan_vector *orphans, enum orphan_type type, const orphan_vector *found);

/* The parts of the operator's statistics. */
void orphans_write_text(const orphan_vector *orphans, struct buffer *text);
void orphans_write_json(const orphan_vector *orphans, struct json_writer *json);
void orphans_write_metrics(const orphan_vector *orphans, struct buffer *text);
