/* The tables of a raw profile, which a producer sends to the normalizer. */
#pragma once

#include <stackpipe/writer.h>

#include "profile/attributes.h"
#include "shm/parts.h"

enum raw_table {
	RAW_STRINGS,	  /* each a u32 size, then the bytes */
	RAW_LABELS,	  /* struct stackpipe_label */
	RAW_LABEL_SETS,	  /* u32: how many of the next labels the set has */
	RAW_RESOURCE,	  /* struct stackpipe_label */
	RAW_COMMENTS,	  /* u32 string */
	RAW_NODES,	  /* struct stackpipe_node */
	RAW_CONTEXTS,	  /* struct stackpipe_context */
	RAW_ALLOCATIONS,  /* struct stackpipe_allocation */
	RAW_SAMPLE_TYPES, /* struct stackpipe_value_type */
	RAW_MAPPINGS,	  /* struct stackpipe_mapping */
	RAW_LOCATIONS,	  /* each a struct stackpipe_location, then its source lines */
	RAW_SAMPLES,	  /* each a struct stackpipe_stack_sample, its values, its locations */
	RAW_INFO,	  /* struct stackpipe_info: the last bytes of the last part */
	RAW_LINE_HITS,	  /* struct stackpipe_line_hits */
	RAW_SCRIPT_MAPS,  /* struct stackpipe_script_map */
	RAW_TABLE_COUNT,
};

static_assert(sizeof(struct stackpipe_label) == 24, "record layout");
static_assert(sizeof(struct stackpipe_node) == 32, "record layout");
static_assert(sizeof(struct stackpipe_line_hits) == 24, "record layout");
static_assert(sizeof(struct stackpipe_script_map) == 32, "record layout");
static_assert(sizeof(struct stackpipe_context) == 32, "record layout");
static_assert(sizeof(struct stackpipe_allocation) == 40, "record layout");
static_assert(sizeof(struct stackpipe_mapping) == 40, "record layout");
static_assert(sizeof(struct stackpipe_location) == 24, "record layout");
static_assert(sizeof(struct stackpipe_source_line) == 24, "record layout");
static_assert(sizeof(struct stackpipe_stack_sample) == 16, "record layout");
static_assert(sizeof(struct stackpipe_info) == 104, "record layout");

/* From a reader to the merge, which removes them: see normalizer/merge/members.h. */
#define LABEL_MEMBER_ID "stackpipe.member.id" /* "HEX_ID DURATION_NANOS INDEX" */
#define LABEL_MEMBER_TIME "stackpipe.member.time"
