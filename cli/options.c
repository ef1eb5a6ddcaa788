#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "base/values.h"
#include "cli/help.h"

#define FIRST_LONG_OPTION 256

/* A smaller count of nanoseconds is likely to be seconds, or a duration without its unit. */
static constexpr int64_t MIN_SELECTED_TIME = 100000000 * SECOND;

static bool set_choice(int *field, const char *choices, const char *value)
{
	*field = 0;
	for (text_t rest = text_from_string(choices); rest.size; ++*field) {
		if (text_equal(text_cut(&rest, '|'), text_from_string(value)))
			return true;
	}
	return false;
}

static bool set_percentage(struct percentage *field, const char *value)
{
	char *end;
	*field = (struct percentage){ true, strtod(value, &end) };
	return end > value && end == value + strspn(value, "0123456789.") &&
	       (!*end || strcmp(end, "%") == 0);
}

static bool add_label(text_label_vector *labels, const char *value)
{
	struct stackpipe_text_label label = { .text = text_from_string(value) };
	label.key = text_cut(&label.text, '=');
	return label.key.size && strchr(value, '=') && vector_push(labels, label);
}

/* Every age counts back from the same instant. */
static bool parse_time_or_age(const char *value, int64_t *nanos)
{
	static int64_t now;
	if (!now)
		now = clock_get_nanos(CLOCK_REALTIME);
	if (!parse_duration(value, nanos))
		return parse_time(value, nanos) && *nanos >= MIN_SELECTED_TIME;
	*nanos = MAX(now - *nanos, 1);
	return true;
}

/* Profiles name files by absolute path, so a relative `prefix` also adds its absolute form. */
static void add_prefix(string_vector *list, const char *prefix)
{
	const char *absolute = *prefix == '/' ? nullptr : realpath(prefix, nullptr);
	vector_push(list, prefix);
	if (absolute)
		vector_push(list, absolute);
}

/* Returns what the value should have been, or nullptr if it is fine. */
static const char *set_option(struct options *options, const struct option_spec *spec,
			      const char *value)
{
	void *field = (char *)options + spec->offset;
	if (spec->type != FLAG && spec->type != DIVIDER && !*value)
		return spec->value;

	switch (spec->type) {
	case FLAG:
		*(bool *)field = true;
		return nullptr;
	case DIVIDER:
		*(uint32_t *)field = vector_get_count(&options->inputs);
		return nullptr;
	case NUMBER:
		return parse_count(value, field) && *(int64_t *)field > 0 ? nullptr
									  : "a number from 1";
	case PERCENTAGE:
		return set_percentage(field, value) ? nullptr : "a percentage, such as 5 or 2.5%";
	case PATTERN:
		if (*(const char **)field)
			return "one regular expression, in which | separates alternatives";
		[[fallthrough]];
	case STRING:
		*(const char **)field = value;
		return nullptr;
	case PREFIX:
		add_prefix(field, value);
		return nullptr;
	case ROOT:
	case LIST:
		if (spec->type == ROOT && !is_valid_source_map_root(value))
			return "a directory that exists, or FROM=DIR";
		vector_push((string_vector *)field, value);
		return nullptr;
	case CHOICE:
		return set_choice(field, spec->value, value) ? nullptr : spec->value;
	case TIME:
		return parse_time(value, field) && *(int64_t *)field
			       ? nullptr
			       : "a time after 1970, such as 2027-01-02T15:04:05Z, or nanoseconds";
	case TIME_OR_AGE:
		return parse_time_or_age(value, field)
			       ? nullptr
			       : "a time such as 2027-01-02T15:04:05Z, or an age such as 15m";
	case DURATION:
		return parse_duration(value, field) && *(int64_t *)field
			       ? nullptr
			       : describe_expected_duration(value);
	default:
		return add_label(field, value) ? nullptr : spec->value;
	}
}

/* Returns the option for a result of getopt_long(), or nullptr. */
static const struct option_spec *find_option(const struct command *command, int code)
{
	int long_code = FIRST_LONG_OPTION;
	FOR_EACH_OPTION(spec, command) {
		if (code == long_code++ || code == spec->letter)
			return spec;
	}
	return nullptr;
}

static void list_long_options(const struct command *command, struct option *long_options)
{
	int code = FIRST_LONG_OPTION;
	*long_options++ = (struct option){ "help", no_argument, nullptr, 'h' };
	FOR_EACH_OPTION(spec, command)
		*long_options++ =
			(struct option){ spec->name, spec->value != nullptr, nullptr, code++ };
}

/* Returns an exit status. Stops at --help, and then sets `*needs_help`. */
static int parse_arguments(const struct command *command, int argc, char **argv,
			   struct options *options, bool *needs_help)
{
	struct option long_options[MAX_OPTION_COUNT + 2] = {};
	list_long_options(command, long_options);

	/* Under `run`, the arguments from the first positional one on belong to the program. */
	const char *letters = command->bit == RUN ? "+:ho:q" : "-:ho:qn:";
	static const struct option_spec input = { "", "a file", LIST,
						  offsetof(struct options, inputs) };
	for (int code, index = optind;
	     (code = getopt_long(argc, argv, letters, long_options, nullptr)) != -1;
	     index = optind) {
		if ((*needs_help = code == 'h'))
			return EXIT_OK;
		const struct option_spec *spec = code == 1 ? &input : find_option(command, code);
		if (!spec)
			return report_usage_error(code == ':' ? "%s needs a value"
							      : "unknown option %s",
						  argv[index]);
		const char *expected = set_option(options, spec, optarg);
		bool is_list = spec->type == LIST || spec->type == PREFIX || spec->type == ROOT;
		if (is_list && vector_has_failed((string_vector *)((char *)options + spec->offset)))
			return report_out_of_memory();
		if (expected)
			return report_usage_error("%s%s takes %s, not \"%s\"",
						  *spec->name ? "--" : command->name, spec->name,
						  expected, optarg);
	}
	for (; optind < argc; optind++) {
		if (!vector_push(&options->inputs, argv[optind]))
			return report_out_of_memory();
	}
	return EXIT_OK;
}

/* Moves the first argument of `callers` and `list` from the inputs to `pattern`. */
static void take_pattern(struct options *options)
{
	string_vector *inputs = &options->inputs;
	uint32_t remaining_count = vector_get_count(inputs) - 1;
	options->pattern = inputs->items[0];
	memmove(inputs->items, inputs->items + 1, remaining_count * VECTOR_ITEM_SIZE(inputs));
	vector_truncate(inputs, remaining_count);
}

/* Returns an exit status. */
static int finish_report_options(const struct command *command, struct options *options)
{
	if (command->bit & (CALLERS | LISTING)) {
		if (vector_get_count(&options->inputs) < 2)
			return report_usage_error("give a regular expression, and then the inputs");
		take_pattern(options);
	}
	if (options->json && options->markdown)
		return report_usage_error("give either --json or --markdown");
	struct error error = {};
	int err = options_check_selection(options, &error);
	if (err == -EINVAL)
		return report_usage_error("%s", error.message);
	if (err)
		log_line("%s", error.message);
	return err ? EXIT_FAILED : EXIT_OK;
}

int command_main(const struct command *command, int argc, char **argv)
{
	/* Static, as forked workers use it for as long as the process lives. */
	static struct options options;
	bool needs_help = false;
	usage_set_command(command->name);
	int status = parse_arguments(command, argc, argv, &options, &needs_help);
	if (needs_help) {
		help_print_command(command);
		return EXIT_OK;
	}
	if (!status && command->bit & SELECTING)
		status = finish_report_options(command, &options);
	return status ? status : command->run(&options);
}
