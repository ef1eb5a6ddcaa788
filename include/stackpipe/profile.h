/*
 * A normalized profile: flat tables that refer to one another by id.
 *
 * An id is an index. Entry 0 of every table but `samples`, `comments` and `scripts` is all zeros
 * and means "none", so string 0 is "" and stack 0 is the empty stack. Equal entries share an id.
 * Ids restart with each profile.
 *
 * To print the first sample's stack, leaf first:
 *
 *	for (uint32_t s = p->samples[0].stack; s; s = p->stacks[s].parent) {
 *		const struct stackpipe_frame *frame = &p->frames[p->stacks[s].item];
 *		for (uint32_t l = frame->line; l; l = p->lines[l].caller)
 *			puts(stackpipe_string(p, p->functions[p->lines[l].function].name));
 *	}
 *
 * A profile is read-only, and any number of threads may read it at once.
 */
#ifndef STACKPIPE_PROFILE_H
#define STACKPIPE_PROFILE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STACKPIPE_MAX_SAMPLE_TYPES 32
#define STACKPIPE_MAX_LABELS 256 /* of one sample, or of one resource */
#define STACKPIPE_ID_SIZE 16

enum stackpipe_kind {
	STACKPIPE_TIME = 1,   /* a V8 tree with hits and contexts */
	STACKPIPE_HEAP,	      /* a V8 tree with in-use objects and bytes */
	STACKPIPE_HEAP_STATS, /* the same, with allocated objects and bytes too */
	STACKPIPE_HEAP_SPACE, /* the same, with in-use bytes alone */
	STACKPIPE_STACKS,     /* plain stack samples with their own sample types */
	STACKPIPE_ALLOC,      /* a V8 tree with the objects and bytes allocated in its duration */
};

/* Where a string lies in `text`. It is valid UTF-8, and a NUL that `size` omits follows it. */
struct stackpipe_span {
	uint32_t offset, size;
};

struct stackpipe_value_type {
	uint32_t type, unit; /* strings */
};

/* Flag of a function: it has no name of its own, so its name gives its position. */
#define STACKPIPE_NAMELESS 1u

struct stackpipe_function {
	uint32_t name, system_name, file; /* strings */
	uint32_t start_line;
	uint32_t script_id;    /* V8's; 0 in a merged profile */
	uint32_t line, column; /* only with STACKPIPE_NAMELESS */
	uint32_t flags;
};

struct stackpipe_line {
	uint32_t function;
	uint32_t line, column; /* from 1; 0 is unknown */
	uint32_t caller;       /* the line that this one was inlined into */
};

/* Flags of a mapping, as in pprof. */
#define STACKPIPE_HAS_FUNCTIONS 1u
#define STACKPIPE_HAS_FILENAMES 2u
#define STACKPIPE_HAS_LINE_NUMBERS 4u
#define STACKPIPE_HAS_INLINE_FRAMES 8u

struct stackpipe_mapping {
	uint64_t start, limit, offset;
	uint32_t file, build_id; /* strings */
	uint64_t flags;
};

/* Flags of a frame. */
#define STACKPIPE_FOLDED 1u	 /* several symbols share its address */
#define STACKPIPE_MAP_MISSING 2u /* its script declares a source map that was not found */

/* The values of OpenTelemetry's `profile.frame.type`. */
enum stackpipe_frame_type {
	STACKPIPE_FRAME_UNKNOWN,
	STACKPIPE_FRAME_V8JS,
	STACKPIPE_FRAME_NATIVE,
	STACKPIPE_FRAME_KERNEL,
	STACKPIPE_FRAME_JVM,
	STACKPIPE_FRAME_CPYTHON,
	STACKPIPE_FRAME_RUBY,
	STACKPIPE_FRAME_PHP,
	STACKPIPE_FRAME_PERL,
	STACKPIPE_FRAME_DOTNET,
	STACKPIPE_FRAME_BEAM,
	STACKPIPE_FRAME_GO,
	STACKPIPE_FRAME_RUST,
	STACKPIPE_FRAME_LUAJIT,
	STACKPIPE_FRAME_TYPE_COUNT,
};

struct stackpipe_frame {
	uint64_t address;
	uint32_t mapping;
	uint32_t line; /* the innermost one; 0 for a bare address */
	uint32_t type; /* enum stackpipe_frame_type */
	uint32_t flags;
};

/*
 * A list that shares its tail: `item`, then the list `parent`, whose id is smaller.
 * A stack is a list of frames from the leaf. In a label list the values of one key are adjacent,
 * and a resource has each key once.
 */
struct stackpipe_link {
	uint32_t parent, item;
};

enum stackpipe_label_kind {
	STACKPIPE_LABEL_TEXT,
	STACKPIPE_LABEL_NUMBER,
};

struct stackpipe_label {
	uint32_t key;  /* string */
	uint32_t kind; /* enum stackpipe_label_kind */
	uint32_t text; /* string, for STACKPIPE_LABEL_TEXT */
	uint32_t unit; /* string, for STACKPIPE_LABEL_NUMBER */
	int64_t number;
};

struct stackpipe_sample {
	uint32_t stack;
	uint32_t labels;	 /* a label list */
	int64_t timestamp_nanos; /* since the epoch; 0 for none */
};

enum stackpipe_verdict {
	STACKPIPE_MAPPED,
	STACKPIPE_NONE_DECLARED,
	STACKPIPE_MISSING,
	STACKPIPE_INVALID,
	STACKPIPE_STALE,
	STACKPIPE_OUTSIDE_ROOTS,
	STACKPIPE_VERDICT_COUNT,
};

/* The result of source mapping for one script. */
struct stackpipe_script {
	uint32_t name;	  /* string */
	uint32_t verdict; /* enum stackpipe_verdict */
	int64_t weight;	  /* its own part of the metadata's `weight` */
};

/* Flags of a profile. */
#define STACKPIPE_TIMELINE 1u	  /* it was made with a sample for each context */
#define STACKPIPE_MAPS_MISSING 2u /* some frame has STACKPIPE_MAP_MISSING */

struct stackpipe_metadata {
	uint32_t kind; /* enum stackpipe_kind */
	uint32_t flags;
	int64_t time_nanos; /* when it was collected, since the epoch; 0 is unknown */
	int64_t start_time_nanos;
	int64_t duration_nanos;
	int64_t period;
	struct stackpipe_value_type period_type;
	uint32_t sample_type_count;
	uint32_t default_sample_type; /* index in `sample_types` */
	struct stackpipe_value_type sample_types[STACKPIPE_MAX_SAMPLE_TYPES];
	/* The sum of each type's absolute values. Since it fits, no sum of samples overflows. */
	int64_t totals[STACKPIPE_MAX_SAMPLE_TYPES];

	/* Hits of a time profile, bytes of a heap profile, or the default type's values. */
	int64_t weight;		/* all that the raw profile held */
	int64_t idle_weight;	/* removed as (program), (idle) or the root's own */
	int64_t ignored_weight; /* removed by `ignore_paths` */

	uint32_t resource;			    /* a label list: the profile's origin */
	uint32_t drop_frames, keep_frames, doc_url; /* strings, as in pprof */
	/* Only `resource` and `scripts` use strings from this id on. */
	uint32_t core_string_count;
	uint32_t unused;
	uint8_t id[STACKPIPE_ID_SIZE]; /* all zeros unless it came from a live producer */
};

struct stackpipe_profile {
	const struct stackpipe_metadata *metadata;
	const char *text;
	const struct stackpipe_span *strings;
	const struct stackpipe_function *functions;
	const struct stackpipe_line *lines;
	const struct stackpipe_mapping *mappings;
	const struct stackpipe_frame *frames; /* in order of first use */
	const struct stackpipe_link *stacks;
	const struct stackpipe_label *labels;
	const struct stackpipe_link *label_lists;
	const struct stackpipe_sample *samples;
	const int64_t *values;	  /* `sample_type_count` for each sample */
	const uint32_t *comments; /* strings */
	const struct stackpipe_script *scripts;

	uint32_t string_count, function_count, line_count, mapping_count, frame_count, stack_count;
	uint32_t label_count, label_list_count, sample_count, comment_count, script_count;
};

static inline const char *stackpipe_string(const struct stackpipe_profile *profile, uint32_t id)
{
	return profile->text + profile->strings[id].offset;
}

static inline const int64_t *stackpipe_values(const struct stackpipe_profile *profile,
					      uint32_t sample)
{
	return profile->values + (size_t)sample * profile->metadata->sample_type_count;
}

#ifdef __cplusplus
}
#endif

#endif
