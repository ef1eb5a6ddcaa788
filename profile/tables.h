/* Access to the tables of a normalized profile, and the names of its enum values. */
#pragma once

#include <stackpipe/profile.h>

#include "base/text.h"

enum table {
	TABLE_METADATA,
	TABLE_TEXT,
	TABLE_STRINGS,
	TABLE_FUNCTIONS,
	TABLE_LINES,
	TABLE_MAPPINGS,
	TABLE_FRAMES,
	TABLE_STACKS,
	TABLE_LABELS,
	TABLE_LABEL_LISTS,
	TABLE_SAMPLES,
	TABLE_VALUES,
	TABLE_COMMENTS,
	TABLE_SCRIPTS,
	TABLE_COUNT,
};

/* Points a profile at `tables`, which must outlive it. */
struct stackpipe_profile profile_from_tables(const text_t *tables);

void profile_get_tables(const struct stackpipe_profile *profile, text_t tables[TABLE_COUNT]);

static inline text_t profile_get_text(const struct stackpipe_profile *profile, uint32_t id)
{
	return (text_t){ stackpipe_string(profile, id), profile->strings[id].size };
}

/* Visits each `label` of a label list. */
#define FOR_EACH_LABEL(label, profile, list)                                                       \
	for (const struct stackpipe_link *label##_link = &(profile)->label_lists[list];            \
	     label##_link != (profile)->label_lists;                                               \
	     label##_link = &(profile)->label_lists[label##_link->parent])                         \
		for (const struct stackpipe_label *label = &(profile)->labels[label##_link->item]; \
		     label; label = nullptr)

/* The label after `link`'s, if it is another value of the same key, or nullptr. */
static inline const struct stackpipe_link *
label_get_next_value(const struct stackpipe_profile *profile, const struct stackpipe_link *link)
{
	const struct stackpipe_link *next = &profile->label_lists[link->parent];
	bool is_same =
		link->parent && profile->labels[next->item].key == profile->labels[link->item].key;
	return is_same ? next : nullptr;
}

/* The first label of `list` with this key, or nullptr. */
const struct stackpipe_label *find_label(const struct stackpipe_profile *profile, uint32_t list,
					 text_t key);

static constexpr int NUMBER_TEXT_SIZE = 24;

/* A label's value as text. A number is written in `digits`. */
text_t label_format_value(const struct stackpipe_profile *profile,
			  const struct stackpipe_label *label, char digits[NUMBER_TEXT_SIZE]);

extern const char *const frame_type_names[STACKPIPE_FRAME_TYPE_COUNT];
extern const char *const verdict_names[STACKPIPE_VERDICT_COUNT];

/* Returns "time", "heap" or "stacks", or nullptr if `kind` is invalid. */
const char *kind_get_name(uint32_t kind);

/* Returns the index of the sample type `name`, or the sample type count if there is none. */
uint32_t profile_find_sample_type(const struct stackpipe_profile *profile, const char *name);

/* Formats and parses the name of an anonymous function. A `line` or `column` of 0 is omitted. */
void append_anonymous_name(struct buffer *out, uint32_t line, uint32_t column);
bool parse_anonymous_name(text_t name, uint32_t *line, uint32_t *column);

/* Appends the names of the sample types, separated by commas. */
void profile_append_sample_types(struct buffer *out, const struct stackpipe_profile *profile);
