#include "normalizer/selection/filter.h"

static size_t find_operator(const char *expression)
{
	const char *cursor = expression;
	while (*cursor && *cursor != '=' &&
	       !(*cursor == '!' && (cursor[1] == '=' || cursor[1] == '~')))
		cursor++;
	return (size_t)(cursor - expression);
}

int filter_parse(struct filter *filter, const char *expression, struct error *error)
{
	*filter = (struct filter){ .key = { expression, find_operator(expression) } };
	const char *symbol = expression + filter->key.size;
	if (!filter->key.size || !*symbol)
		return error_set(
			error, EINVAL,
			"the filter \"%s\" is not KEY=VALUE, KEY!=VALUE, KEY=~REGEX or KEY!~REGEX",
			expression);
	bool is_regex = symbol[1] == '~';
	filter->is_negated = symbol[0] == '!';
	filter->value = text_from_string(symbol + (is_regex || filter->is_negated ? 2 : 1));
	return is_regex ? regex_compile_anchored(&filter->regex, filter->value, error) : 0;
}

void filter_free(struct filter *filter)
{
	regex_free(&filter->regex);
}

static int match_value(const struct filter *filter, text_t value, struct error *error)
{
	return filter->regex.code ? regex_match(&filter->regex, value, error)
				  : text_equal(value, filter->value);
}

/* A key can have several values, and any of them may match. */
static int match_any_value(const struct filter *filter, const struct stackpipe_profile *profile,
			   uint32_t labels, struct error *error)
{
	FOR_EACH_LABEL(label, profile, labels) {
		char digits[NUMBER_TEXT_SIZE];
		if (!text_equal(profile_get_text(profile, label->key), filter->key))
			continue;
		int result = match_value(filter, label_format_value(profile, label, digits), error);
		if (result)
			return result;
	}
	return 0;
}

int filter_match(const struct filter *filter, const struct stackpipe_profile *profile,
		 uint32_t labels, struct error *error)
{
	uint32_t resource = profile->metadata->resource;
	int result;
	if (find_label(profile, labels, filter->key))
		result = match_any_value(filter, profile, labels, error);
	else if (find_label(profile, resource, filter->key))
		result = match_any_value(filter, profile, resource, error);
	else
		result = match_value(filter, TEXT(""), error);
	return result < 0 ? result : (result > 0) != filter->is_negated;
}

bool filter_is_on_origin(const struct filter *filter, const struct stackpipe_profile *profile)
{
	/* The namespaces of OpenTelemetry's resource attributes, which a profile may lack. */
	static const char *const prefixes[] = { "service.",    "host.",	 "process.",
						"container.",  "k8s.",	 "os.",
						"deployment.", "cloud.", "stackpipe." };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (text_starts_with(filter->key, text_from_string(prefixes[i])))
			return true;
	}
	return find_label(profile, profile->metadata->resource, filter->key);
}
