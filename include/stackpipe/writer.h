/*
 * Writing a raw profile: a call tree as V8 has it, or plain stack samples.
 *
 *	struct stackpipe_writer *w = stackpipe_writer_new();
 *	struct stackpipe_node nodes[] = {
 *		{ 0 }, // the root
 *		{ .parent = 0, .name = stackpipe_add_static_string(w, "main"), .hits = 5 },
 *	};
 *	stackpipe_add_nodes(w, nodes, 2);
 *	struct stackpipe_info info = {
 *		.size = sizeof(info), .kind = STACKPIPE_TIME, .duration_nanos = 5000000,
 *	};
 *	int err = stackpipe_commit(w, &info);
 *
 * A writer from stackpipe_writer_new() fills memory, for <stackpipe/normalizer.h>. One from
 * stackpipe_begin() in <stackpipe/producer.h> fills a ring that the daemon reads.
 *
 * The writer copies and nothing more: nothing that is passed in is kept, and ids are checked only
 * by the normalizer. The `add` functions cannot fail on their own. The first error is remembered,
 * and stackpipe_commit() returns it. Every function accepts a NULL writer, as such an error.
 * Strings, label sets, mappings and locations get the ids 1, 2, 3... in the order added, and 0
 * means none. Ids restart with each profile. One thread at a time may use a writer.
 */
#ifndef STACKPIPE_WRITER_H
#define STACKPIPE_WRITER_H

#include "profile.h"

#ifdef __cplusplus
extern "C" {
#endif

struct stackpipe_writer;

/* Text need not be valid UTF-8, and may be added more than once. */
uint32_t stackpipe_add_string(struct stackpipe_writer *writer, const char *text, size_t size);

/*
 * The fast way for C strings that keep their address and content until the commit, as literals
 * and V8's names do: a repeated address usually gets its earlier id, with no copy.
 */
uint32_t stackpipe_add_static_string(struct stackpipe_writer *writer, const char *text);

/* Returns the id of a set of labels. A key that repeats has all those values, in order. */
uint32_t stackpipe_add_labels(struct stackpipe_writer *writer, const struct stackpipe_label *labels,
			      size_t count);

/* Attributes of the profile's origin, such as `service.version`. The first of a key wins. */
void stackpipe_add_resource(struct stackpipe_writer *writer, const struct stackpipe_label *labels,
			    size_t count);

void stackpipe_add_comment(struct stackpipe_writer *writer, uint32_t string);

/* Trees */

struct stackpipe_node {
	uint32_t parent;       /* an earlier node; the root's is ignored */
	uint32_t name, script; /* strings */
	uint32_t script_id;
	uint32_t line, column; /* from 1; 0 is unknown */
	int64_t hits;	       /* time profiles only */
};

/*
 * Returns the id of the first of `nodes`. Nodes count from 0, which is the root, and siblings keep
 * the order in which they were added. Adding many in one call is a single copy.
 */
uint32_t stackpipe_add_nodes(struct stackpipe_writer *writer, const struct stackpipe_node *nodes,
			     size_t count);

/* How many of a node's hits were at one position inside its function. */
struct stackpipe_line_hits {
	uint32_t node;
	uint32_t line, column; /* from 1; 0 is unknown */
	uint32_t unused;
	int64_t hits;
};

/* For a time profile. The samples of these nodes then end in a frame for each line. */
void stackpipe_add_line_hits(struct stackpipe_writer *writer,
			     const struct stackpipe_line_hits *line_hits, size_t count);

/*
 * The source map of a script that was compiled in memory. Its bytes are a data: URL, optionally
 * followed by a newline and the original text of the script's file.
 */
struct stackpipe_script_map {
	uint32_t script; /* the string that the script's nodes have */
	uint32_t unused;
	uint64_t offset, size; /* of those bytes in the options' `source_map_fd` */
	uint64_t hash;	       /* any hash of those bytes, by which the map is cached */
};

/* These maps are applied whatever the normalizer's roots are. */
void stackpipe_add_script_maps(struct stackpipe_writer *writer,
			       const struct stackpipe_script_map *maps, size_t count);

/* As `wall_nanos`: a wall time of zero. */
#define STACKPIPE_NO_WALL (-1)

/* The context in which one sample of a time profile was taken. */
struct stackpipe_context {
	uint32_t node;
	uint32_t labels;
	int64_t timestamp_nanos; /* since the epoch; 0 for none */
	int64_t cpu_nanos;
	int64_t wall_nanos; /* 0 stands for the interval */
};

void stackpipe_add_contexts(struct stackpipe_writer *writer,
			    const struct stackpipe_context *contexts, size_t count);

/* One entry of a heap profile. Bytes are totals, not the size of one object. */
struct stackpipe_allocation {
	uint64_t node;
	int64_t inuse_objects, inuse_bytes;
	int64_t alloc_objects, alloc_bytes; /* STACKPIPE_HEAP_STATS and STACKPIPE_ALLOC only */
};

void stackpipe_add_allocations(struct stackpipe_writer *writer,
			       const struct stackpipe_allocation *allocations, size_t count);

/* Plain stacks */

/* Call once for each of a sample's values, before the first sample. */
void stackpipe_add_sample_type(struct stackpipe_writer *writer, uint32_t type, uint32_t unit);

uint32_t stackpipe_add_mapping(struct stackpipe_writer *writer,
			       const struct stackpipe_mapping *mapping);

struct stackpipe_source_line {
	uint32_t name, system_name, file; /* strings */
	uint32_t start_line, line, column;
};

struct stackpipe_location {
	uint64_t address;
	uint32_t mapping;
	uint32_t line_count;
	uint32_t type;	/* enum stackpipe_frame_type */
	uint32_t flags; /* STACKPIPE_FOLDED */
};

/* `lines` has `line_count` entries: the innermost inlined function first, its callers after. */
uint32_t stackpipe_add_location(struct stackpipe_writer *writer,
				const struct stackpipe_location *location,
				const struct stackpipe_source_line *lines);

struct stackpipe_stack_sample {
	uint32_t depth;
	uint32_t labels;
	int64_t timestamp_nanos; /* since the epoch; 0 for none */
};

/* `locations` has `depth` ids, leaf first. `values` has one value for each sample type. */
void stackpipe_add_sample(struct stackpipe_writer *writer,
			  const struct stackpipe_stack_sample *sample, const uint32_t *locations,
			  const int64_t *values);

/* Finishing */

/* Flags of a raw profile. */
#define STACKPIPE_HAS_CPU_TIME 1u   /* its contexts carry CPU time */
#define STACKPIPE_EXACT_INTERVAL 2u /* use `interval` as it is, without measuring it */
#define STACKPIPE_REMOVE_IDLE 4u    /* remove (idle) like (program), even if it has contexts */

struct stackpipe_info {
	uint64_t size; /* sizeof(struct stackpipe_info) */
	uint32_t kind; /* enum stackpipe_kind */
	uint32_t flags;
	int64_t time_nanos;	  /* of collection, since the epoch; for the daemon, 0 means now */
	int64_t start_time_nanos; /* 0 means the collection time minus the duration */
	int64_t duration_nanos;
	int64_t interval; /* requested nanoseconds, or bytes, or the period; 0 is unknown */
	int64_t non_js_cpu_nanos;
	/* These strings are for STACKPIPE_STACKS. The last sample type stands in for a 0. */
	struct stackpipe_value_type period_type;
	uint32_t default_sample_type;
	uint32_t drop_frames, keep_frames, doc_url;
	uint8_t id[STACKPIPE_ID_SIZE]; /* for the daemon, zeros request a random one */
	uint32_t labels;	       /* a label set, for each sample that lacks its keys */
	uint32_t unused;
	/* Append only. No padding. Zero keeps the old behaviour. */
};

/*
 * Publishes the profile: until then none of it is visible. Returns 0, or:
 *
 *   -ENOMEM	memory ran out
 *   -EMSGSIZE	the profile is over the size limit and can never fit
 *   -EINVAL	`info` has the wrong size, or fields that this version does not know
 *
 * <stackpipe/producer.h> adds the results that only a live producer has.
 */
int stackpipe_commit(struct stackpipe_writer *writer, const struct stackpipe_info *info);

/* Discards all that was added since the last commit. */
void stackpipe_abort(struct stackpipe_writer *writer);

/* In memory */

/* Returns NULL when out of memory. After a commit or abort it is ready for the next profile. */
struct stackpipe_writer *stackpipe_writer_new(void);

/* The profile just committed. The writer owns the bytes, until it is used again. */
const void *stackpipe_writer_bytes(const struct stackpipe_writer *writer, size_t *size);

/* Only for a writer from stackpipe_writer_new(). */
void stackpipe_writer_free(struct stackpipe_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
