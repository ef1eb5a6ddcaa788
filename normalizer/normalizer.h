/* The normalizer's internals: its private copy of a raw profile, and the steps that process it. */
#pragma once

#include <stackpipe/normalizer.h>

#include "normalizer/builder.h"
#include "normalizer/sourcemap/mapper.h"
#include "shm/raw.h"

/* A string of the raw profile, and the values derived from it. An id of 0 is not computed yet. */
struct raw_string {
	text_t text;
	uint32_t id;
	uint32_t file;	 /* its id as the path of a script */
	uint32_t script; /* its id in the mapper */
	uint8_t is_script_checked, is_ignored;
};

struct raw_label_set {
	uint32_t first, count;
	uint32_t list; /* its id, with the options' labels, or 0 for "not yet" */
};

/* Typed views of the raw tables, in the order of enum raw_table. */
struct raw_tables {
	struct buffer strings;
	VECTOR(struct stackpipe_label) labels;
	u32_vector label_sets;
	VECTOR(struct stackpipe_label) resource;
	u32_vector comments;
	VECTOR(struct stackpipe_node) nodes;
	VECTOR(struct stackpipe_context) contexts;
	VECTOR(struct stackpipe_allocation) allocations;
	VECTOR(struct stackpipe_value_type) sample_types;
	VECTOR(struct stackpipe_mapping) mappings;
	struct buffer locations, samples;
	VECTOR(struct stackpipe_info) info;
	VECTOR(struct stackpipe_line_hits) line_hits;
	VECTOR(struct stackpipe_script_map) script_maps;
};

static_assert(sizeof(struct raw_tables) == RAW_TABLE_COUNT * sizeof(struct buffer));
static_assert(offsetof(struct raw_tables, nodes) == RAW_NODES * sizeof(struct buffer));
static_assert(offsetof(struct raw_tables, info) == RAW_INFO * sizeof(struct buffer));

struct stackpipe_normalizer {
	union {
		struct buffer raw[RAW_TABLE_COUNT];
		struct raw_tables tables;
	};
	size_t raw_size;
	struct error error;

	struct stackpipe_options options;
	struct stackpipe_info info;
	VECTOR(struct raw_string) strings;
	VECTOR(struct raw_label_set) label_sets;
	struct builder builder;
	struct mapper mapper;
	bool uses_source_maps; /* for this profile */
	uint64_t stack_frames; /* in all samples together */

	/* Scratch, kept so that the next profile takes no page faults. */
	struct row_set positions;
	u32_vector location_scripts; /* the raw script of each location's innermost line, or 0 */
	u32_vector frame_ids;	     /* for each position of a tree, or each raw location */
	u32_vector mapping_ids;	     /* for each raw mapping */
	VECTOR(struct stackpipe_text_label) text_labels;
	struct buffer walk_stack, node_links, item_links; /* only their capacity is used */
	struct buffer path, name;
};

#define INVALID(normalizer, ...) error_set(&(normalizer)->error, EINVAL, __VA_ARGS__)
#define TOO_BIG(normalizer, ...) error_set(&(normalizer)->error, E2BIG, __VA_ARGS__)

/* normalizer.c */

/* Copies a part in. A PART_FIRST starts a new profile. */
int normalizer_add_part(struct stackpipe_normalizer *normalizer, const char *part,
			struct part_header header);

/* Normalizes the parts into `builder`. The `reserved` attributes override the profile's own. */
int normalizer_run(struct stackpipe_normalizer *normalizer,
		   const struct stackpipe_text_label *reserved, size_t reserved_count);

/* Frees all memory but the source maps and the normalizer's own. It can be used again. */
void normalizer_release(struct stackpipe_normalizer *normalizer);

/* raw_strings.c */

int index_strings(struct stackpipe_normalizer *normalizer);

static inline uint32_t get_raw_string_count(const struct stackpipe_normalizer *normalizer)
{
	return vector_get_count(&normalizer->strings);
}

/* `id` must have been checked. */
static inline struct raw_string *get_raw_string(const struct stackpipe_normalizer *normalizer,
						uint32_t id)
{
	return &normalizer->strings.items[id];
}

/* The normalized id of a raw string. An unknown `raw` id records an error, and returns 0. */
uint32_t intern_raw_string(struct stackpipe_normalizer *normalizer, uint32_t raw);

/* The path that a script's name stands for, valid until the next call. */
text_t get_script_path(struct stackpipe_normalizer *normalizer, text_t name);

/* Interns a file's path, without a prefix that the options trim. */
uint32_t intern_trimmed_path(struct stackpipe_normalizer *normalizer, text_t path);

/* The normalized id of a checked raw string that names a script or a source file. */
uint32_t intern_raw_file(struct stackpipe_normalizer *normalizer, uint32_t raw);

/* Whether `ignore_paths` covers the script that a checked raw string names. */
bool is_ignored(struct stackpipe_normalizer *normalizer, uint32_t raw);

/* raw_labels.c */

int index_label_sets(struct stackpipe_normalizer *normalizer);

static inline bool has_common_labels(const struct stackpipe_normalizer *normalizer)
{
	return normalizer->options.label_count || normalizer->info.labels;
}

/* The label list of a raw set, or of set 0 for the common labels alone. */
uint32_t intern_label_set(struct stackpipe_normalizer *normalizer, uint32_t set);

/* Calls the label function and returns the label list. Sets `*labelled` if it returned any. */
uint32_t call_label_function(struct stackpipe_normalizer *normalizer, uint32_t node,
			     const struct stackpipe_context *context, bool *labelled);

void add_resource(struct stackpipe_normalizer *normalizer,
		  const struct stackpipe_text_label *reserved, size_t reserved_count);

/* scripts.c: all for profiles that have source maps */

int scripts_begin(struct stackpipe_normalizer *normalizer);
void scripts_finish(struct stackpipe_normalizer *normalizer);

/* Fills the zeroed `original` and returns the script that maps the position, or returns nullptr. */
struct mapped_script *map_position(struct stackpipe_normalizer *normalizer, uint32_t raw_script,
				   uint32_t line, uint32_t column, struct original *original,
				   uint32_t *frame_flags);
uint32_t intern_source_file(struct stackpipe_normalizer *normalizer, struct mapped_script *script,
			    uint32_t source);
uint32_t intern_anonymous_name(struct stackpipe_normalizer *normalizer, uint32_t line,
			       uint32_t column);

/* The script that a checked raw string names. Valid until the next call. */
static inline struct mapped_script *get_mapped_script(struct stackpipe_normalizer *normalizer,
						      uint32_t raw)
{
	struct raw_string *string = get_raw_string(normalizer, raw);
	if (unlikely(!string->script && raw))
		string->script = mapper_add_script(&normalizer->mapper, string->text);
	return mapper_get_script(&normalizer->mapper, string->script);
}

/* One for each family of kinds. */

int normalize_tree(struct stackpipe_normalizer *normalizer);
int normalize_stacks(struct stackpipe_normalizer *normalizer);
