#include "exporter/spool.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/vector.h"
#include "storage/layout.h"

static void mark_found(struct spool *spool, struct queue_entry *entry)
{
	entry->scan_number = spool->scan_count;
	spool->oldest_spooled_at = deadline_min(spool->oldest_spooled_at, entry->spooled_at);
}

/* Marks the entries that `queue` has, and collects the names of the other profiles. */
static int read_names(struct spool *spool, struct queue *queue, DIR *directory,
		      string_vector *new_names, struct arena *arena)
{
	for (;;) {
		errno = 0;
		const struct dirent *file = readdir(directory);
		if (!file)
			return -errno;
		text_t tenant;
		if (!layout_parse_spool_name(file->d_name, &tenant))
			continue;
		struct queue_entry *entry = queue_find(queue, file->d_name);
		if (entry) {
			mark_found(spool, entry);
			continue;
		}
		const char *name = arena_copy_string(arena, text_from_string(file->d_name));
		if (!name || !vector_push(new_names, name))
			return -ENOMEM;
	}
}

static int add_profile(struct spool *spool, struct queue *queue, int directory, const char *name)
{
	struct stat status;
	text_t tenant;
	if (fstatat(directory, name, &status, 0) || !S_ISREG(status.st_mode) ||
	    !layout_parse_spool_name(name, &tenant) || queue_find(queue, name))
		return 0;
	struct queue_entry *entry = queue_add(queue, name, tenant);
	if (!entry)
		return -ENOMEM;
	entry->spooled_at = timespec_to_nanos(status.st_mtim);
	mark_found(spool, entry);
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int scan_directory(struct spool *spool, struct queue *queue, DIR *directory)
{
	int fd = dirfd(directory);
	if (fd < 0)
		return -EBADF;
	string_vector names = {};
	struct arena arena = {};
	int err = read_names(spool, queue, directory, &names, &arena);
	/* A name starts with the profile's time. */
	if (!vector_is_empty(&names))
		qsort((void *)names.items, vector_get_count(&names), sizeof(*names.items),
		      compare_names);
	for (uint32_t i = 0; !err && i < vector_get_count(&names); i++)
		err = add_profile(spool, queue, fd, names.items[i]);
	vector_free(&names);
	arena_free(&arena);
	return err;
}

int spool_scan(struct spool *spool, struct queue *queue, struct error *error)
{
	spool->scan_count++;
	spool->oldest_spooled_at = 0;
	DIR *directory = opendir(spool->path);
	int err = directory || errno == ENOENT ? 0 : -errno;
	if (directory) {
		err = scan_directory(spool, queue, directory);
		closedir(directory);
	}
	if (err)
		return error_set(error, -err, "cannot read the spool %s: %s", spool->path,
				 strerror(-err));
	queue_remove_missing(queue, spool->scan_count);
	return 0;
}

void spool_format_path(const struct spool *spool, const char *name, char path[static PATH_MAX])
{
	snprintf(path, PATH_MAX, "%s/%s", spool->path, name);
}

static void format_progress_path(const struct spool *spool, const char *name,
				 char path[static PATH_MAX])
{
	char progress_name[LAYOUT_PATH_SIZE];
	layout_format_progress_name(progress_name, name);
	spool_format_path(spool, progress_name, path);
}

int spool_remove(const struct spool *spool, const char *name, struct error *error)
{
	char path[PATH_MAX];
	spool_format_path(spool, name, path);
	if (unlink(path) && errno != ENOENT)
		return error_set(error, errno, "cannot remove %s: %s", path, strerror(errno));
	format_progress_path(spool, name, path);
	unlink(path);
	return 0;
}

struct spool_progress spool_load_progress(const struct spool *spool, const char *name)
{
	constexpr ssize_t min_size = offsetof(struct spool_progress, time_offset_millis);
	char path[PATH_MAX];
	struct spool_progress progress = {};
	format_progress_path(spool, name, path);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool is_valid = fd >= 0 && read(fd, &progress, sizeof(progress)) >= min_size;
	close_fd(&fd);
	/* The first chunk took offset 0, if it is not known to have taken a later one. */
	progress.time_offset_millis = MAX(progress.time_offset_millis, progress.first_sample > 0);
	return is_valid ? progress : (struct spool_progress){};
}

void spool_save_progress(const struct spool *spool, const char *name,
			 const struct spool_progress *progress)
{
	char path[PATH_MAX];
	format_progress_path(spool, name, path);
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd >= 0 && write_all(fd, progress, sizeof(*progress)))
		unlink(path);
	close_fd(&fd);
}
