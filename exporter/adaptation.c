#include "exporter/adaptation.h"

#include <stdio.h>

#include "profile/tables.h"

static struct value_type_name get_type_name(const struct stackpipe_profile *profile,
					    struct stackpipe_value_type type)
{
	return (struct value_type_name){ profile_get_text(profile, type.type),
					 profile_get_text(profile, type.unit) };
}

void adaptation_reset(struct adaptation *adaptation, const struct stackpipe_profile *profile)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	adaptation_free(adaptation);
	adaptation->period_type = get_type_name(profile, metadata->period_type);
	adaptation->column_count = metadata->sample_type_count;
	for (uint32_t i = 0; i < metadata->sample_type_count; i++)
		adaptation->columns[i] =
			(struct adapted_column){ i, get_type_name(profile,
								  metadata->sample_types[i]) };
}

void adaptation_add_warning(struct adaptation *adaptation, const char *format, ...)
{
	char *warning = adaptation->warning;
	size_t length = strlen(warning);
	snprintf(warning + length, sizeof(adaptation->warning) - length, "%s", length ? "; " : "");
	length = strlen(warning);

	va_list arguments;
	va_start(arguments, format);
	vsnprintf(warning + length, sizeof(adaptation->warning) - length, format, arguments);
	va_end(arguments);
}

void adaptation_free(struct adaptation *adaptation)
{
	arena_free(&adaptation->arena);
	*adaptation = (struct adaptation){};
}
