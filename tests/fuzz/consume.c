#include "fuzz/consume.h"

#include "encoders/formats.h"
#include "normalizer/merge/merge.h"

void encode_as(const struct stackpipe_profile *profile, const char *format, uint32_t dialect)
{
	struct stackpipe_encode_options options = { sizeof(options), format, dialect };
	void *bytes = nullptr;
	size_t size;
	stackpipe_encode(profile, &options, &bytes, &size);
	free(bytes);
}

void encode_chosen_format(const struct stackpipe_profile *profile, size_t choice)
{
	size_t count = 1;
	while (formats[count].encoder.name)
		count++;
	encode_as(profile, formats[choice % count].encoder.name, choice / count % 2);
}

void normalize_and_use(const void *raw, size_t size, profile_consumer_fn *use)
{
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	struct stackpipe_options options = { sizeof(options),
					     size % 3 ? 0 : STACKPIPE_SAMPLE_PER_CONTEXT };
	const struct stackpipe_profile *profile;
	if (stackpipe_normalize(normalizer, raw, size, &options, &profile))
		REQUIRE(*stackpipe_normalizer_error(normalizer));
	else
		use(profile, size);
	stackpipe_normalizer_free(normalizer);
}

void merge_twice(const struct stackpipe_profile *profile, size_t choice)
{
	struct merge merge = {};
	struct error error = {};
	for (int i = 0; i < 2 && !error.code; i++)
		(void)merge_add(&merge, profile, &error);
	if (!error.code && !merge_finish(&merge, choice % 2, &error))
		encode_chosen_format(&merge.builder.profile, choice);
	merge_free(&merge);
}
