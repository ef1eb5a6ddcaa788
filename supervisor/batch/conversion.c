#include "supervisor/batch/conversion.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/log.h"
#include "producer/readers/formats.h"
#include "supervisor/batch/batch.h"

struct conversion {
	const struct options *options;
	struct outputs outputs;
	uint32_t file_output_count; /* the others are spools */
	struct exports exports;
	struct inputs inputs;
	struct arena arena;
	struct blob_set names;
	struct row_set input_files; /* struct file_identity */
	uint32_t distinct_input_count;
};

struct file_identity {
	uint64_t device, inode;
};

/* Returns whether `name` is new. */
static bool claim_name(struct conversion *conversion, text_t name)
{
	uint32_t count = blob_set_get_count(&conversion->names);
	return blob_intern(&conversion->names, name) == count ||
	       blob_set_has_failed(&conversion->names);
}

static bool is_an_input(struct conversion *conversion, const char *path)
{
	struct stat status;
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	uint32_t id = ROW_INTERN(&conversion->input_files,
				 (&(struct file_identity){ status.st_dev, status.st_ino }));
	return id && id <= conversion->distinct_input_count;
}

static bool index_inputs(struct conversion *conversion)
{
	struct row_set *set = &conversion->input_files;
	if (!row_set_reset(set, sizeof(struct file_identity)) ||
	    !blob_set_reset(&conversion->names))
		return false;
	VECTOR_FOR_EACH(file, &conversion->inputs.files)
		ROW_INTERN(set, (&(struct file_identity){ file->device, file->inode }));
	conversion->distinct_input_count = row_set_get_count(set) - 1;
	return !row_set_has_failed(set);
}

static int run_groups(struct conversion *conversion, const struct batch_group *groups,
		      uint32_t count)
{
	struct exports *exports = &conversion->exports;
	int status = exports_open(exports, &conversion->outputs, nullptr);
	for (uint32_t i = 0; !status && i < count; i++)
		status = exports_set_spool_paths(exports, groups[i].paths, i)
				 ? report_out_of_memory()
				 : EXIT_OK;
	if (status) {
		exports_stop(exports);
		return status;
	}
	return batch_run(&(struct batch_plan){
		conversion->options, &conversion->outputs, &conversion->inputs, groups, count,
		.has_independent_groups = conversion->options->out_dir, .exports = exports });
}

/* A flame graph can filter by process only if each sample has its profile's pid as a label. */
static void keep_pids_for_flame_graph(struct conversion *conversion)
{
	static struct options options;
	for (uint32_t i = 0; i < conversion->file_output_count; i++) {
		if (inputs_get_count(&conversion->inputs) > 1 &&
		    strcmp(conversion->outputs.items[i].name, "html") == 0) {
			options = *conversion->options;
			options.selection.copied_attributes = COPY_PID_ATTRIBUTE;
			conversion->options = &options;
		}
	}
}

static int merge_into_files(struct conversion *conversion)
{
	keep_pids_for_flame_graph(conversion);
	const struct options *options = conversion->options;
	if (!index_inputs(conversion))
		return report_out_of_memory();

	for (uint32_t i = 0; i < conversion->file_output_count; i++) {
		const char *path = options->output_files.items[i];
		const struct output *output = &conversion->outputs.items[i];
		bool is_binary = output->encoding.gzip || output->plugin ||
				 !format_find_by_name(text_from_string(output->name))->is_text;
		if (!claim_name(conversion, text_from_string(path)))
			return report_usage_error("-o %s is given twice", path);
		if (is_an_input(conversion, path))
			return report_usage_error("-o %s would overwrite an input", path);
		if (strcmp(path, "-") == 0 && is_binary && isatty(STDOUT_FILENO))
			return report_usage_error("will not write %s to a terminal", output->name);
	}
	const char *paths[MAX_OUTPUTS];
	for (uint32_t i = 0; i < conversion->file_output_count; i++)
		paths[i] = options->output_files.items[i];
	return run_groups(conversion,
			  &(struct batch_group){ inputs_get_count(&conversion->inputs), paths }, 1);
}

/* app.cpuprofile becomes app.pb.gz, unless there is an app.heapprofile too. */
static text_t *choose_stems(struct conversion *conversion)
{
	uint32_t count = inputs_get_count(&conversion->inputs);
	text_t *stems = ARENA_NEW(&conversion->arena, text_t, count);
	uint32_t *use_counts = ARENA_NEW(&conversion->arena, uint32_t, count + 1);
	if (!stems || !use_counts)
		return nullptr;

	for (uint32_t i = 0; i < count; i++) {
		stems[i] =
			strip_input_extensions(inputs_get_file(&conversion->inputs, i)->relative);
		use_counts[blob_intern(&conversion->names, stems[i])]++;
	}
	for (uint32_t i = 0; i < count; i++) {
		if (use_counts[blob_intern(&conversion->names, stems[i])] > 1)
			stems[i] =
				text_from_string(inputs_get_file(&conversion->inputs, i)->relative);
	}
	return !blob_set_has_failed(&conversion->names) && blob_set_reset(&conversion->names)
		       ? stems
		       : nullptr;
}

static int build_output_paths(struct conversion *conversion, uint32_t input, text_t stem,
			      const char **paths)
{
	const char *directory = conversion->options->out_dir;
	const char *name = input_get_name(inputs_get_file(&conversion->inputs, input));
	if (!claim_name(conversion, stem))
		return report_usage_error(
			"%s and an earlier input have the same name: give their common directory instead",
			name);

	for (uint32_t i = 0; i < conversion->file_output_count; i++) {
		struct buffer path = {};
		buffer_printf(&path, "%s%s%.*s%s", directory,
			      text_ends_with(text_from_string(directory), TEXT("/")) ? "" : "/",
			      (int)stem.size, stem.data, conversion->outputs.items[i].extension);
		paths[i] = path.failed
				   ? nullptr
				   : arena_copy_string(&conversion->arena, buffer_get_text(&path));
		buffer_free(&path);
		if (!paths[i])
			return report_out_of_memory();
		if (is_an_input(conversion, paths[i]))
			return report_usage_error("the output %s would overwrite an input",
						  paths[i]);
	}
	return EXIT_OK;
}

/* Files under the output directory are an earlier run's, unless it is an input itself. */
static void drop_output_directory_from_inputs(struct conversion *conversion)
{

	struct stat output_status, status;
	if (stat(conversion->options->out_dir, &output_status))
		return;

	uint32_t kept_count = 0;
	VECTOR_FOR_EACH(file, &conversion->inputs.files) {
		bool is_inside = false;
		for (const char *slash = file->relative;
		     file->in_directory && !is_inside && (slash = strchr(slash + 1, '/'));) {
			char *parent = strndup(file->path, (size_t)(slash - file->path));
			is_inside = parent && !stat(parent, &status) &&
				    status.st_dev == output_status.st_dev &&
				    status.st_ino == output_status.st_ino;
			free(parent);
		}
		if (!is_inside)
			conversion->inputs.files.items[kept_count++] = *file;
	}
	vector_truncate(&conversion->inputs.files, kept_count);
}

static int convert_into_directory(struct conversion *conversion)
{
	uint32_t count = inputs_get_count(&conversion->inputs), outputs = conversion->outputs.count;
	struct batch_group *groups = ARENA_NEW(&conversion->arena, struct batch_group, count);
	const char **paths = ARENA_NEW(&conversion->arena, const char *, (size_t)count *outputs);
	text_t *stems = index_inputs(conversion) ? choose_stems(conversion) : nullptr;
	if (!groups || !paths || !stems)
		return report_out_of_memory();

	for (uint32_t i = 0; i < count; i++, paths += outputs) {
		groups[i] = (struct batch_group){ i + 1, paths };
		int status = build_output_paths(conversion, i, stems[i], paths);
		if (status)
			return status;
	}
	return run_groups(conversion, groups, count);
}

int conversion_run(const struct options *options)
{
	static struct conversion conversion;
	conversion.options = options;
	int status = (options->out_dir ? outputs_for_directory
				       : outputs_for_files)(&conversion.outputs, options);
	conversion.file_output_count = conversion.outputs.count;
	if (!status)
		status = exports_add(&conversion.exports, &conversion.outputs, &options->exports,
				     nullptr, options);
	if (status)
		return status;
	struct error error = {};
	if (inputs_expand(&conversion.inputs, options, &error)) {
		log_line("%s", error.message);
		return EXIT_FAILED;
	}

	if (options->out_dir)
		drop_output_directory_from_inputs(&conversion);
	if (!inputs_get_count(&conversion.inputs))
		return report_usage_error("the only inputs are this command's own outputs");
	return options->out_dir ? convert_into_directory(&conversion)
				: merge_into_files(&conversion);
}
