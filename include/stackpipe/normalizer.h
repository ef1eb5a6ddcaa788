/*
 * Normalizing a raw profile in process. docs/semantics.md has the rules.
 *
 *	size_t size;
 *	const void *raw = stackpipe_writer_bytes(writer, &size);
 *	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
 *	const struct stackpipe_profile *profile;
 *	if (stackpipe_normalize(normalizer, raw, size, NULL, &profile))
 *		fprintf(stderr, "%s\n", stackpipe_normalizer_error(normalizer));
 *
 * Read the profile's tables whole (<stackpipe/profile.h>), pass it to stackpipe_visit(), or encode
 * it (<stackpipe/encoder.h>). Keep a normalizer for the next profile, which reuses its memory.
 * One thread at a time may use a normalizer; separate ones share nothing.
 */
#ifndef STACKPIPE_NORMALIZER_H
#define STACKPIPE_NORMALIZER_H

#include <stdbool.h>

#include "writer.h"

#ifdef __cplusplus
extern "C" {
#endif

struct stackpipe_normalizer;

/* Not NUL-terminated. */
struct stackpipe_text {
	const char *data;
	size_t size;
};

struct stackpipe_text_label {
	struct stackpipe_text key, text, unit;
	int64_t number;
	uint32_t kind; /* enum stackpipe_label_kind */
};

/* The input of a label function. It is valid during the call. */
struct stackpipe_label_query {
	uint32_t node_id; /* past the last one added for a runtime frame such as Node.js */
	const struct stackpipe_node *node;
	struct stackpipe_text name, script;
	/* NULL for the sample that adds up the node's other hits, and in a heap profile. */
	const struct stackpipe_context *context;
	uint32_t context_id;			   /* counts from 0 in the order added */
	const struct stackpipe_text_label *labels; /* the context's own */
	size_t label_count;
};

/*
 * Decides a sample's labels, in place of the context's own. Points `*labels` at them and returns
 * their number; they must stay valid until the next call. A negative result aborts normalization,
 * and stackpipe_normalize() returns it.
 */
typedef int stackpipe_label_fn(void *user, const struct stackpipe_label_query *query,
			       const struct stackpipe_text_label **labels);

/* Flags of the options. */
#define STACKPIPE_SAMPLE_PER_CONTEXT 1u /* keep a timestamped sample for each context */
#define STACKPIPE_KEEP_IDLE 2u		/* (program) and (idle) are ordinary frames */

struct stackpipe_options {
	uint64_t size; /* sizeof(struct stackpipe_options) */
	uint64_t flags;
	int64_t interval_nanos;		 /* replaces a time profile's requested interval */
	const char *const *ignore_paths; /* remove nodes whose script contains one of these */
	size_t ignore_path_count;
	const char *const *trim_paths; /* cut the first of these that starts a file's path */
	size_t trim_path_count;
	const struct stackpipe_text_label *labels; /* for each sample that lacks their keys */
	size_t label_count;
	const struct stackpipe_text_label *resource; /* for keys that the profile's own lacks */
	size_t resource_count;
	stackpipe_label_fn *label_fn;
	void *user;			/* for `label_fn` */
	const char *const *source_maps; /* each [FROM=]DIR, as in docs/source-maps.md */
	size_t source_map_count;
	int64_t source_map_fd; /* 0, or the file that stackpipe_add_script_maps() referred to */
			       /* Append only. No padding. Zero keeps the old behaviour. */
};

/* Returns NULL when out of memory. */
struct stackpipe_normalizer *stackpipe_normalizer_new(void);

void stackpipe_normalizer_free(struct stackpipe_normalizer *normalizer);

/*
 * `options` may be NULL. The normalizer owns `*profile`, until it is used again. Returns 0, or:
 *
 *   -EINVAL	the raw profile or the options are malformed
 *   -EOVERFLOW	a value or a total does not fit in 64 bits
 *   -E2BIG	the profile is past a limit in docs/limits.md
 *   -ENOMEM	memory ran out
 */
int stackpipe_normalize(struct stackpipe_normalizer *normalizer, const void *raw, size_t size,
			const struct stackpipe_options *options,
			const struct stackpipe_profile **profile);

/* The location and cause of the last error. The normalizer owns the text. */
const char *stackpipe_normalizer_error(const struct stackpipe_normalizer *normalizer);

struct stackpipe_visit_result {
	bool complete; /* false if a callback stopped the visit, or memory ran out */
	bool maps_missing;
};

/*
 * The visit guarantees that:
 *
 *   - a frame or a stack arrives once, before its first use, and equal stacks share an id;
 *   - a stack arrives only with its first sample, as `base` (a stack already delivered, or 0) plus
 *     the `count` frames on top of it, leaf first;
 *   - `end` is called whenever `begin` was.
 *
 * Any callback may be NULL. One that returns other than 0 stops the visit.
 */
struct stackpipe_visitor {
	int (*begin)(void *user, const struct stackpipe_profile *profile);
	int (*frame)(void *user, uint32_t id, const struct stackpipe_frame *frame);
	int (*stack)(void *user, uint32_t id, uint32_t base, const uint32_t *frames, size_t count);
	int (*sample)(void *user, const struct stackpipe_sample *sample, const int64_t *values);
	void (*end)(void *user, const struct stackpipe_visit_result *result);
};

/* Returns 0, what the callback that stopped it returned, or -ENOMEM. */
int stackpipe_visit(const struct stackpipe_profile *profile,
		    const struct stackpipe_visitor *visitor, void *user);

#ifdef __cplusplus
}
#endif

#endif
