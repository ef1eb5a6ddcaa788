/*
 * The tables of a profile while they are filled. Interning returns 0 if memory runs out, and
 * builder_finish() reports that, so callers need not check each step.
 */
#pragma once

#include <stdckdint.h>

#include "base/error.h"
#include "base/intern.h"
#include "profile/tables.h"

typedef VECTOR(struct stackpipe_sample) sample_vector;

struct builder {
	struct stackpipe_metadata metadata;
	struct blob_set strings;
	struct row_set functions, lines, mappings, frames, labels;
	struct row_set stacks, label_lists;
	sample_vector samples;
	i64_vector values;
	u32_vector comments;
	VECTOR(struct stackpipe_script) scripts;
	struct buffer repaired; /* scratch */
	bool overflowed;	/* a value or a total */

	/* The result, after builder_finish(). */
	text_t tables[TABLE_COUNT];
	struct stackpipe_profile profile;
};

int builder_reset(struct builder *builder, struct error *error);
int builder_finish(struct builder *builder, struct error *error);
/* Fails if memory has run out, or a table is past its limit. */
int builder_check(struct builder *builder, struct error *error);
void builder_free(struct builder *builder);

/* Interns any bytes, as valid UTF-8. */
uint32_t builder_intern_string(struct builder *builder, text_t text);

struct stackpipe_value_type builder_intern_value_type(struct builder *builder, text_t type,
						      text_t unit);

ALWAYS_INLINE uint32_t builder_intern_function(struct builder *builder,
					       struct stackpipe_function function)
{
	return ROW_INTERN_AT(&builder->functions, name, &function);
}

ALWAYS_INLINE uint32_t builder_intern_line(struct builder *builder, struct stackpipe_line line)
{
	return ROW_INTERN_AT(&builder->lines, function, &line);
}

ALWAYS_INLINE uint32_t builder_intern_frame(struct builder *builder, struct stackpipe_frame frame)
{
	return ROW_INTERN_AT(&builder->frames, line, &frame);
}

ALWAYS_INLINE uint32_t builder_intern_label(struct builder *builder, struct stackpipe_label label)
{
	return ROW_INTERN_AT(&builder->labels, text, &label);
}

/* Call when no more strings are needed but those of the resource and the scripts. */
void builder_end_core(struct builder *builder);

/* A label list under construction. */
struct label_builder {
	uint32_t count;
	bool too_many;
	uint32_t keys[STACKPIPE_MAX_LABELS], ids[STACKPIPE_MAX_LABELS];
};

static inline void label_builder_begin(struct label_builder *list_builder)
{
	list_builder->count = 0;
	list_builder->too_many = false;
}

/*
 * Adds `label`, as one more value if its key is present. Ignores it if the key belongs to one of
 * the first `fixed_count` labels.
 */
void label_builder_add(struct builder *builder, struct label_builder *list_builder,
		       uint32_t fixed_count, struct stackpipe_label label);
/* Adds the `labels` whose keys are not present yet. */
void label_builder_add_texts(struct builder *builder, struct label_builder *list_builder,
			     const struct stackpipe_text_label *labels, size_t count);

/* Returns the id of the label list. */
uint32_t label_builder_finish(struct builder *builder, const struct label_builder *list_builder);

static inline int64_t checked_add(struct builder *builder, int64_t a, int64_t b)
{
	int64_t sum;
	builder->overflowed |= ckd_add(&sum, a, b);
	return sum;
}

static inline int64_t checked_multiply(struct builder *builder, int64_t a, int64_t b)
{
	int64_t product;
	builder->overflowed |= ckd_mul(&product, a, b);
	return product;
}

static inline void builder_add_sample(struct builder *builder, struct stackpipe_sample sample,
				      const int64_t *values)
{
	uint32_t count = builder->metadata.sample_type_count;
	int64_t *row = vector_extend(&builder->values, count);
	if (row && vector_push(&builder->samples, sample)) {
		for (uint32_t i = 0; i < count; i++)
			row[i] = values[i]; // NOLINT(*uninitialized*): there is one for each type
	}
}
