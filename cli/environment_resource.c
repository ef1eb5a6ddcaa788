#include "cli/environment_resource.h"

#include <errno.h>

#include "base/log.h"
#include "producer/client/identity.h"
#include "profile/attributes.h"

static void add_attribute(struct options *options, const char *key, const char *value)
{
	if (value && *value)
		vector_push(&options->resource,
			    (struct stackpipe_text_label){ .key = text_from_string(key),
							   .text = text_from_string(value) });
}

int options_load_environment_resource(struct options *options)
{
	static struct buffer pairs; /* `options` points into it until the process exits */
	const struct stackpipe_producer_options defaults = {};
	if (!parse_resource_attributes(
		    &pairs, get_environment_variable(&defaults, "OTEL_RESOURCE_ATTRIBUTES")))
		log_line(
			"ignoring OTEL_RESOURCE_ATTRIBUTES: expected percent-encoded KEY=VALUE pairs, separated by commas");
	if (pairs.failed)
		return -ENOMEM;

	add_attribute(options, ATTRIBUTE_SERVICE, options->service);
	add_attribute(options, ATTRIBUTE_SERVICE,
		      get_environment_variable(&defaults, "OTEL_SERVICE_NAME"));
	for (text_t rest = buffer_get_text(&pairs); rest.size;) {
		const char *key = text_cut(&rest, '\0').data;
		add_attribute(options, key, text_cut(&rest, '\0').data);
	}
	return vector_has_failed(&options->resource) ? -ENOMEM : 0;
}
