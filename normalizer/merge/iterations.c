#include "normalizer/merge/iterations.h"

#include "base/values.h"
#include "profile/temporality.h"

int64_t profile_get_iterations(const struct stackpipe_profile *profile, uint32_t labels)
{
	const struct stackpipe_label *label =
		profile_find_attribute(profile, labels, TEXT(ATTRIBUTE_ITERATIONS));
	/* pprof keeps resource attributes as text. */
	char digits[NUMBER_TEXT_SIZE];
	uint64_t count;
	bool is_valid = label &&
			parse_count(label_format_value(profile, label, digits).data, &count) &&
			count <= INT64_MAX;
	return is_valid ? (int64_t)count : 0;
}

int builder_set_iterations(struct builder *builder, int64_t count, struct error *error)
{
	const struct stackpipe_profile *profile = &builder->profile;
	struct stackpipe_label labels[STACKPIPE_MAX_LABELS];
	size_t label_count = 0;
	FOR_EACH_LABEL(label, profile, profile->metadata->resource) {
		if (!TEXT_IS(profile_get_text(profile, label->key), ATTRIBUTE_ITERATIONS))
			labels[label_count++] = *label;
	}
	if (label_count == STACKPIPE_MAX_LABELS)
		return error_set(error, E2BIG,
				 "%s would exceed the limit of %d resource attributes",
				 ATTRIBUTE_ITERATIONS, STACKPIPE_MAX_LABELS);
	labels[label_count++] =
		(struct stackpipe_label){ .key = builder_intern_string(builder,
								       TEXT(ATTRIBUTE_ITERATIONS)),
					  .kind = STACKPIPE_LABEL_NUMBER,
					  .number = count };

	struct label_builder list;
	label_builder_begin(&list);
	for (size_t i = 0; i < label_count; i++)
		label_builder_add(builder, &list, 0, labels[i]);
	builder->metadata.resource = label_builder_finish(builder, &list);
	return builder_finish(builder, error);
}
