#include "supervisor/batch/inputs.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "producer/readers/formats.h"
#include "storage/listing.h"
#include "storage/segment_index.h"

[[nodiscard]] static int add_file(struct inputs *inputs, struct input_file file,
				  const struct stat *status, struct error *error)
{
	file.is_regular = S_ISREG(status->st_mode) && strcmp(file.path, "-") != 0;
	file.size = S_ISREG(status->st_mode) ? (uint64_t)status->st_size : 0;
	file.device = status->st_dev;
	file.inode = status->st_ino;
	return vector_push(&inputs->files, file) ? 0 : error_set_no_memory(error);
}

/* Returns false, and records the times, if `name` has a time range outside the interval. */
static bool select_name(void *context, const char *name)
{
	struct inputs *inputs = context;
	struct layout_time_range range;
	if (!time_interval_is_bounded(inputs->interval) || !layout_parse_time_range(name, &range) ||
	    time_interval_overlaps(inputs->interval, range.first, range.last))
		return true;
	excluded_times_add(&inputs->excluded, range.first, range.last);
	return false;
}

static bool is_member_name(const char *name)
{
	return segment_member_parse_name(&(struct segment_member){}, name);
}

static int set_path_error(struct error *error, const char *path, int code)
{
	return error_set_path(error, code, "", path, strerror(code));
}

/* Ranks the daemon's formats by how much of a profile they keep. */
static int get_fidelity_rank(const struct input_file *file)
{
	static const char *const extensions[] = { ".folded", ".pb.gz", ".otlp" };
	int rank = ARRAY_SIZE(extensions);
	while (rank && (!file->size || strcmp(layout_get_extension(basename(file->path)),
					      extensions[rank - 1]) != 0))
		rank--;
	return rank;
}

/* The daemon may store a profile in several formats, side by side. Only the best is read. */
static void keep_one_format(struct inputs *inputs)
{
	struct input_file *last = vector_get_end(&inputs->files) - 1;
	const char *extension = layout_get_extension(basename(last->path));
	if (inputs_get_count(inputs) < 2 || !extension || last[-1].argument != last->argument ||
	    strncmp(last[-1].path, last->path, (size_t)(extension - last->path)) != 0)
		return;
	if (get_fidelity_rank(last) > get_fidelity_rank(last - 1))
		last[-1] = *last;
	vector_truncate(&inputs->files, inputs_get_count(inputs) - 1);
}

/* Adds a stored profile that has no file. Without `entry->segment_path`, the reader finds it. */
[[nodiscard]] static int add_member(struct inputs *inputs, struct input_file file,
				    const struct listing_entry *entry, struct error *error)
{
	file.path = entry->path;
	file.segment_path = entry->segment_path;
	struct stat status = { .st_mode = S_IFREG, .st_size = MAX(entry->source_size, 1) };
	int err = add_file(inputs, file, &status, error);
	if (!err)
		keep_one_format(inputs);
	return err;
}

[[nodiscard]] static int add_entry(struct inputs *inputs, struct listing *pending,
				   struct input_file file, const struct listing_entry *entry,
				   struct error *error)
{
	struct stat status;
	if (entry->segment_path)
		return add_member(inputs, file, entry, error);
	if (lstat(file.path, &status)) {
		if (errno != ENOENT)
			return set_path_error(error, file.path, errno);
		/* Compaction or retention has just removed it. */
		return is_member_name(basename(file.path)) ? add_member(inputs, file, entry, error)
							   : 0;
	}
	if (S_ISDIR(status.st_mode))
		return listing_push_directory(pending, file.path, error);

	/* A symlink to a file is followed. One to a directory could count a file twice. */
	if ((S_ISLNK(status.st_mode) && stat(file.path, &status)) || !S_ISREG(status.st_mode))
		return 0;
	int err = add_file(inputs, file, &status, error);
	if (!err)
		keep_one_format(inputs);
	return err;
}

[[nodiscard]] static int add_directory(struct inputs *inputs, struct input_file file,
				       struct error *error)
{
	const char *root = file.path;
	struct listing pending = { &inputs->arena, select_name, inputs };
	uint32_t previous_count = inputs_get_count(inputs);
	uint64_t excluded_count = inputs->excluded.count;
	int err = listing_push_directory(&pending, root, error);
	file.in_directory = true;
	while (!err && !vector_is_empty(&pending.entries)) {
		struct listing_entry entry = vector_pop(&pending.entries);
		file.path = entry.path;
		file.relative = file.path + strlen(root) + strspn(file.path + strlen(root), "/");
		err = add_entry(inputs, &pending, file, &entry, error);
	}
	vector_free(&pending.entries);
	if (!err && inputs_get_count(inputs) == previous_count &&
	    inputs->excluded.count == excluded_count)
		return error_set_path(error, ENOENT, "", root, "the directory has no files");
	return err;
}

/* Adds the members of a file that is named as a segment, or the file itself if it has no index. */
[[nodiscard]] static int add_segment(struct inputs *inputs, struct input_file file,
				     const struct stat *status, struct error *error)
{
	struct listing members = { &inputs->arena, select_name, inputs };
	int err = listing_push_segment(&members, file.path, error);
	while (!err && !vector_is_empty(&members.entries)) {
		struct listing_entry entry = vector_pop(&members.entries);
		file.relative = basename(entry.path);
		err = entry.segment_path ? add_member(inputs, file, &entry, error)
					 : add_file(inputs, file, status, error);
		/* So that an output cannot overwrite the segment. */
		if (!err) {
			vector_get_end(&inputs->files)[-1].device = status->st_dev;
			vector_get_end(&inputs->files)[-1].inode = status->st_ino;
		}
	}
	vector_free(&members.entries);
	return err;
}

/* For the path of a stored file that compaction has removed, as since a shell expanded a glob. */
[[nodiscard]] static int add_missing_file(struct inputs *inputs, struct input_file file, int code,
					  struct error *error)
{
	char segment_path[PATH_MAX];
	if (code != ENOENT || segment_locate(file.path, segment_path))
		return set_path_error(error, input_get_name(&file), code);
	return select_name(inputs, file.relative)
		       ? add_member(inputs, file, &(struct listing_entry){ file.path }, error)
		       : 0;
}

[[nodiscard]] static int add_argument(struct inputs *inputs, const char *path, uint32_t argument,
				      struct error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	struct input_file file = { path, is_stdin ? "stdin" : basename(path),
				   .argument = argument };
	struct stat status;
	if (is_stdin ? fstat(STDIN_FILENO, &status) : stat(path, &status))
		return add_missing_file(inputs, file, errno, error);
	if (S_ISDIR(status.st_mode))
		return add_directory(inputs, file, error);
	if (!select_name(inputs, file.relative))
		return 0;
	return S_ISREG(status.st_mode) && layout_has_segment_extension(path)
		       ? add_segment(inputs, file, &status, error)
		       : add_file(inputs, file, &status, error);
}

/* Adds the arguments from `start` to `end`, which share one selection. */
[[nodiscard]] static int add_side(struct inputs *inputs, const struct options *options,
				  uint32_t start, uint32_t end, struct error *error)
{
	uint32_t previous_count = inputs_get_count(inputs);
	inputs->interval =
		options_get_selection(options, options_is_new_side(options, start)).interval;
	inputs->excluded = (struct excluded_times){};
	for (uint32_t i = start; i < end; i++) {
		if (add_argument(inputs, options->inputs.items[i], i, error))
			return error->code;
	}
	if (inputs_get_count(inputs) > previous_count || !inputs->excluded.count)
		return 0;
	struct buffer message = {};
	excluded_times_describe(&message, &inputs->excluded, inputs->interval);
	error_record(error, ENODATA, "%.*s", (int)message.size, buffer_get_text(&message).data);
	buffer_free(&message);
	return error_get_code(error);
}

int inputs_expand(struct inputs *inputs, const struct options *options, struct error *error)
{
	int err = add_side(inputs, options, 0, options->base_count, error);
	return err ? err
		   : add_side(inputs, options, options->base_count,
			      vector_get_count(&options->inputs), error);
}

void inputs_free(struct inputs *inputs)
{
	vector_free(&inputs->files);
	arena_free(&inputs->arena);
}

const char *input_get_name(const struct input_file *file)
{
	return strcmp(file->path, "-") == 0 ? "stdin" : file->path;
}

/* A file with such a name is meant to be a profile, so skipping it would lose data. */
static bool is_named_as_profile(const char *path, const struct error *error)
{
	const struct input_format *format = find_format_by_extension(path);
	return format && !(error->code == -ENODATA && format->allows_empty_file);
}

int input_read(const struct input_file *file, struct member_reader *members, struct reader *reader,
	       struct stackpipe_writer *writer, int64_t time_nanos)
{
	return member_reader_read(members,
				  (struct member_location){ file->path, file->segment_path },
				  reader, writer, time_nanos);
}

void log_input_warnings(const struct input_file *file, const struct read_result *result)
{
	if (result->unreadable_lines)
		log_line("%s: line %llu cannot be read%s", input_get_name(file),
			 (unsigned long long)result->first_unreadable_line,
			 result->unreadable_lines > 1 ? ", and is not the only one" : "");
	if (*result->warning)
		log_line("%s: %s", input_get_name(file), result->warning);
}

bool input_is_skippable(const struct input_file *file, const struct error *error)
{
	/* Retention has removed it since the directory was listed. */
	if (error->code == -ENOENT)
		return file->in_directory && layout_get_extension(basename(file->path));
	return file->in_directory && !is_named_as_profile(file->path, error) &&
	       (error->code == -NOT_A_PROFILE || error->code == -ENODATA);
}

void log_input_error(const struct input_file *file, const struct error *error, bool quiet)
{
	bool is_skipped = input_is_skippable(file, error);
	if (!is_skipped || !quiet)
		log_line("%s: %s%s", input_get_name(file), is_skipped ? "skipped: " : "",
			 error->message);
}
