/* Builds small normalized profiles for unit tests. */
#pragma once

#include "normalizer/builder.h"
#include "support/suite.h"

/* Starts a profile with one sample type. */
static inline void begin_profile(struct builder *builder, const char *type, const char *unit)
{
	*builder = (struct builder){};
	ck_assert_int_eq(builder_reset(builder, &(struct error){}), 0);
	builder->metadata.kind = STACKPIPE_STACKS;
	builder->metadata.sample_type_count = 1;
	builder->metadata.sample_types[0] =
		builder_intern_value_type(builder, text_from_string(type), text_from_string(unit));
	builder->metadata.period_type = builder_intern_value_type(builder, TEXT("cpu"), TEXT("ns"));
}

/* Adds a sample whose stack is one function. */
static inline void add_sample(struct builder *builder, const char *name, const char *file,
			      int64_t value)
{
	struct stackpipe_function function = { builder_intern_string(builder,
								     text_from_string(name)) };
	function.file = builder_intern_string(builder, text_from_string(file));
	struct stackpipe_line line = { builder_intern_function(builder, function) };
	struct stackpipe_frame frame = { .line = builder_intern_line(builder, line) };
	uint32_t stack = chain_intern(&builder->stacks, 0, builder_intern_frame(builder, frame));
	int64_t values[STACKPIPE_MAX_SAMPLE_TYPES] = { value };
	builder_add_sample(builder, (struct stackpipe_sample){ stack }, values);
}

static inline void add_resource_attribute(struct builder *builder, const char *key,
					  const char *text)
{
	struct stackpipe_label label = { builder_intern_string(builder, text_from_string(key)) };
	label.text = builder_intern_string(builder, text_from_string(text));
	builder->metadata.resource = chain_intern(&builder->label_lists, builder->metadata.resource,
						  builder_intern_label(builder, label));
}

static inline const struct stackpipe_profile *finish_profile(struct builder *builder)
{
	builder_end_core(builder);
	ck_assert_int_eq(builder_finish(builder, &(struct error){}), 0);
	return &builder->profile;
}
