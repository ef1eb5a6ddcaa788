#include "supervisor/batch/output_set.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/directories.h"

static const char *get_final_path(const struct output_file *output)
{
	return output->resolved_path ? output->resolved_path : output->path;
}

static int open_staged(struct output_file *output, const struct stat *existing,
		       bool create_directories)
{
	char copy[PATH_MAX];
	if (existing && !(output->resolved_path = realpath(output->path, nullptr)))
		return -errno;
	if (snprintf(copy, sizeof(copy), "%s", get_final_path(output)) >= (int)sizeof(copy))
		return -ENAMETOOLONG;
	const char *parent = dirname(copy);
	int err = create_directories ? make_directory_path(parent, 0777) : 0;
	if (err)
		return err;

	int directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	err = directory < 0 ? -errno : staged_open(&output->file, directory, 0666);
	/* A file that was private stays private. */
	if (!err && existing && fchmod(output->file.fd, existing->st_mode & 0777))
		err = -errno;
	return err;
}

static int open_output_file(struct output_file *output, bool create_directories)
{
	struct stat status;
	bool is_stdout = strcmp(output->path, "-") == 0 || strcmp(output->path, "/dev/stdout") == 0;
	bool exists = !is_stdout && stat(output->path, &status) == 0;
	if (!is_stdout && !exists && errno != ENOENT)
		return -errno;
	if (!is_stdout && (!exists || S_ISREG(status.st_mode)))
		return open_staged(output, exists ? &status : nullptr, create_directories);

	output->is_stream = true;
	output->file.fd = is_stdout ? dup(STDOUT_FILENO) : open(output->path, O_WRONLY | O_CLOEXEC);
	return output->file.fd < 0 ? -errno : 0;
}

static void record_file_error(struct output_set *set, const struct output_file *output, int err,
			      const char *cause)
{
	error_record_path(&set->error, -err, "cannot write ",
			  strcmp(output->path, "-") == 0 ? "stdout" : output->path, cause);
}

int output_set_open(struct output_set *set, const char *const *paths, uint32_t count,
		    bool create_directories)
{
	error_clear(&set->error);
	for (set->count = 0; set->count < count && !set->error.code; set->count++) {
		struct output_file *output = &set->files[set->count];
		*output = (struct output_file){ paths[set->count], .file = { -1, -1 } };
		int err = open_output_file(output, create_directories);
		if (err)
			record_file_error(set, output, err, strerror(-err));
	}
	return set->error.code;
}

int output_set_submit(struct output_set *set, struct pipeline *pipeline)
{
	set->pending_count = set->count;
	for (uint32_t i = 0; i < set->count && !set->error.code; i++) {
		int err = pipeline_send_file(pipeline, i, set->serial, set->files[i].file.fd);
		if (err)
			record_file_error(set, &set->files[i], err, strerror(-err));
	}
	return set->error.code;
}

bool output_set_add_report(struct output_set *set, uint32_t output,
			   const struct output_report *report)
{
	set->files[output].size = report->size;
	if (report->error.code)
		record_file_error(set, &set->files[output], report->error.code,
				  report->error.message);
	return !--set->pending_count;
}

int output_set_commit(struct output_set *set)
{
	for (uint32_t i = 0; i < set->count && !set->error.code; i++) {
		struct output_file *output = &set->files[i];
		const char *path = get_final_path(output), *slash = strrchr(path, '/');
		int err = output->is_stream
				  ? 0
				  : staged_replace(&output->file, slash ? slash + 1 : path);
		if (err)
			record_file_error(set, output, err, strerror(-err));
	}
	return set->error.code;
}

void output_set_close(struct output_set *set)
{
	for (uint32_t i = 0; i < set->count; i++) {
		struct output_file *output = &set->files[i];
		staged_close(&output->file);
		close_fd(&output->file.directory);
		free(output->resolved_path);
		output->resolved_path = nullptr;
	}
	set->count = 0;
}

int write_output_file(const char *path, text_t content, struct error *error)
{
	struct output_set set = {};
	if (!output_set_open(&set, &path, 1, false)) {
		int err = write_all(set.files->file.fd, content.data, content.size);
		if (err)
			record_file_error(&set, set.files, err, strerror(-err));
	}
	int err = output_set_commit(&set);
	output_set_close(&set);
	return err ? error_set(error, -err, "%s", set.error.message) : 0;
}
