#include "supervisor/outputs.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "shm/channel.h"
#include "supervisor/worker.h"

#define PROBE_TIMEOUT_MS 10000

struct probe {
	struct output output;
	struct error error;
};

static void describe_encoder(struct output *output, const struct stackpipe_encoder *encoder)
{
	snprintf(output->name, sizeof(output->name), "%s", encoder->name);
	snprintf(output->extension, sizeof(output->extension), "%s", encoder->extension);
	output->encoding.gzip = text_ends_with(text_from_string(encoder->extension), TEXT(".gz"));
}

static int probe_main(int control, void *path)
{
	struct probe probe = { .output.plugin = path };
	const struct stackpipe_encoder *encoder = plugin_load(path, &probe.error);
	if (encoder)
		describe_encoder(&probe.output, encoder);
	return channel_send(control, &probe, sizeof(probe), -1, 0);
}

/* Even loading runs a plug-in's code, so another process reads its name. */
static int probe_plugin(struct output *output, const char *path)
{
	struct worker worker;
	struct worker_spec plan = { .name = "sp-probe",
				    .main = probe_main,
				    .argument = (void *)path };
	struct probe probe = {};
	int err = worker_start(&worker, nullptr, &plan, nullptr);
	if (err) {
		log_line("cannot start a process: %s", strerror(-err));
		return EXIT_FAILED;
	}

	poll(&(struct pollfd){ .fd = worker.control.fd, .events = POLLIN }, 1, PROBE_TIMEOUT_MS);
	int received = worker_receive(&worker, &probe, sizeof(probe));
	int status = worker_stop(&worker);
	if (received <= 0)
		log_line("%s: the process that loads the plug-in %s", path,
			 received ? describe_exit(status) : "timed out");
	else if (probe.error.code)
		log_line("%s: %s", path, probe.error.message);
	*output = probe.output;
	return received > 0 && !probe.error.code ? EXIT_OK : EXIT_FAILED;
}

int outputs_add(struct outputs *outputs, const struct output *output)
{
	struct output *items = reallocarray(outputs->items, outputs->count + 1, sizeof(*items));
	if (!items)
		return -ENOMEM;
	items[outputs->count++] = *output;
	outputs->items = items;
	return 0;
}

void outputs_free(struct outputs *outputs)
{
	free(outputs->items);
	*outputs = (struct outputs){};
}

static int add_with_options(struct outputs *outputs, struct output output,
			    const struct options *options)
{
	output.encoding.dialect = (uint32_t)options->dialect;
	output.encoding.columns = (uint32_t)options->columns;
	return outputs_add(outputs, &output) ? report_out_of_memory() : EXIT_OK;
}

static struct output make_built_in_output(const struct format *format)
{
	struct output output = { .encoding.encoder = &format->encoder };
	describe_encoder(&output, &format->encoder);
	return output;
}

static const struct output *find_output_by_name(const struct outputs *outputs, text_t name)
{
	for (uint32_t i = 0; i < outputs->count; i++) {
		if (text_equal(name, text_from_string(outputs->items[i].name)))
			return &outputs->items[i];
	}
	return nullptr;
}

static int load_plugins(struct outputs *plugins, const struct options *options)
{
	VECTOR_FOR_EACH(path, &options->plugins) {
		struct output output;
		int status = probe_plugin(&output, *path);
		if (status)
			return status;
		if (format_find_by_name(text_from_string(output.name)) ||
		    find_output_by_name(plugins, text_from_string(output.name)))
			return report_usage_error("%s: there is already a format named %s", *path,
						  output.name);
		status = add_with_options(plugins, output, options);
		if (status)
			return status;
	}
	return EXIT_OK;
}

static int report_unknown_format(const char *problem, text_t subject)
{
	struct buffer known = {};
	for (const struct format *format = formats; format->encoder.name; format++)
		buffer_printf(&known, "%s%s (%s)", known.size ? ", " : "", format->encoder.name,
			      format->encoder.extension);
	report_usage_error("%s \"%.*s\": --format takes %.*s", problem, TEXT_ARGS(subject),
			   TEXT_ARGS(buffer_get_text(&known)));
	buffer_free(&known);
	return EXIT_USAGE;
}

static int list_formats(struct outputs *listed, const struct outputs *plugins,
			const struct options *options)
{
	VECTOR_FOR_EACH(list, &options->formats) {
		for (text_t rest = text_from_string(*list); rest.size;) {
			text_t name = text_trim(text_cut(&rest, ','));
			const struct format *format = format_find_by_name(name);
			const struct output *plugin = find_output_by_name(plugins, name);
			if (!format && !plugin)
				return report_unknown_format("unknown format", name);
			if (add_with_options(listed,
					     format ? make_built_in_output(format) : *plugin,
					     options))
				return EXIT_USAGE;
		}
	}
	return EXIT_OK;
}

static int add_distinct_outputs(struct outputs *outputs, const struct outputs *from,
				const struct options *options)
{
	for (const struct output *output = from->items; output < from->items + from->count;
	     output++) {
		if (find_output_by_name(outputs, text_from_string(output->name)))
			continue;
		for (uint32_t i = 0; i < outputs->count; i++) {
			if (strcmp(outputs->items[i].extension, output->extension) == 0)
				return report_usage_error(
					"the formats %s and %s both write %s files",
					outputs->items[i].name, output->name, output->extension);
		}
		if (add_with_options(outputs, *output, options))
			return EXIT_USAGE;
	}
	return EXIT_OK;
}

/* The caller adds an output for each --export. Returns an exit status. */
static int check_output_count(const struct outputs *outputs, const struct options *options)
{
	uint32_t count = outputs->count + vector_get_count(&options->exports);
	if (count <= MAX_OUTPUTS)
		return EXIT_OK;
	return report_usage_error("a profile can have at most %d outputs and exports, not %u",
				  MAX_OUTPUTS, count);
}

int outputs_for_directory(struct outputs *outputs, const struct options *options)
{
	struct outputs plugins = {}, listed = {};
	int status = load_plugins(&plugins, options);
	if (!status)
		status = list_formats(&listed, &plugins, options);
	if (!status && !listed.count)
		status = add_with_options(
			&listed, make_built_in_output(format_find_by_name(TEXT("pprof"))), options);
	if (!status)
		status = add_distinct_outputs(outputs, &listed, options);
	if (!status)
		status = add_distinct_outputs(outputs, &plugins, options);
	outputs_free(&plugins);
	outputs_free(&listed);
	return status ? status : check_output_count(outputs, options);
}

static bool find_output_by_path(struct output *output, const struct outputs *plugins,
				const char *path)
{
	for (uint32_t i = 0; i < plugins->count; i++) {
		*output = plugins->items[i];
		if (text_ends_with(text_from_string(path), text_from_string(output->extension)))
			return true;
	}
	bool gzip;
	const struct format *format = format_find_by_path(path, &gzip);
	if (format)
		*output = make_built_in_output(format);
	output->encoding.gzip = gzip;
	return format;
}

/* `requested` is the format from --format, or nullptr to infer it from `path`. */
static int add_named_file(struct outputs *outputs, const char *path, const struct output *requested,
			  const struct outputs *plugins, const struct options *options)
{
	struct output inferred = {};
	bool is_inferred = find_output_by_path(&inferred, plugins, path);
	if (!requested && !is_inferred)
		return report_unknown_format("cannot tell the format of", text_from_string(path));
	if (!requested)
		return add_with_options(outputs, inferred, options);

	/* The extension still selects the compression, if it belongs to the requested format. */
	struct output output = *requested;
	if (is_inferred && strcmp(output.name, inferred.name) == 0)
		output.encoding.gzip = inferred.encoding.gzip;
	else
		output.encoding.gzip |= text_ends_with(text_from_string(path), TEXT(".gz"));
	return add_with_options(outputs, output, options);
}

int outputs_for_files(struct outputs *outputs, const struct options *options)
{
	struct outputs plugins = {}, listed = {};
	uint32_t count = vector_get_count(&options->output_files);
	int status = load_plugins(&plugins, options);
	if (!status)
		status = list_formats(&listed, &plugins, options);
	if (!status && listed.count > 1 && listed.count != count)
		status = report_usage_error("--format must name one format, or one for each -o");

	for (uint32_t i = 0; !status && i < count; i++) {
		const struct output *requested =
			listed.count ? &listed.items[listed.count > 1 ? i : 0] : nullptr;
		status = add_named_file(outputs, options->output_files.items[i], requested,
					&plugins, options);
	}
	outputs_free(&plugins);
	outputs_free(&listed);
	return status ? status : check_output_count(outputs, options);
}
