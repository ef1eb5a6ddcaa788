/* Each script's source map verdict and share of samples, over many profiles. Starts zeroed. */
#pragma once

#include "base/intern.h"
#include "shm/jobs.h"

struct verdicts {
	struct blob_set keys; /* a verdict's byte, then the script's name */
	double_vector shares; /* for each key, summed over the profiles, whose units differ */
	uint64_t profile_count;
};

struct verdict_row {
	text_t script;
	enum stackpipe_verdict verdict;
	double percent; /* of samples, with each profile weighing the same */
};

typedef VECTOR(struct verdict_row) verdict_row_vector;

/* Scripts past the first `max_script_count` are counted together. */
void verdicts_add(struct verdicts *verdicts, const struct job_report *report,
		  uint32_t max_script_count);

/* Replaces `rows` with a `struct verdict_row` for each script, the largest share first. */
void verdicts_list(const struct verdicts *verdicts, verdict_row_vector *rows);

/* Appends a line such as "mapped   12.5%  /srv/app/main.js". */
void append_verdict_row(struct buffer *line, const struct verdict_row *row);
