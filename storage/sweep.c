#include "storage/sweep.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/vector.h"
#include "storage/layout.h"

/* No encoder is still using an empty directory or an incomplete file of this age. */
static constexpr int64_t ABANDONED_AGE = 3600 * SECOND;

struct file_entry {
	int64_t time;
	uint64_t size;
	const char *path;
};

struct scan {
	const struct sweep *sweep;
	struct sweep_result *result;
	uid_t uid;
	VECTOR(struct file_entry) files;
	struct arena paths;
};

/* The kernel dates these entries, so their age is on the wall clock. */
static bool is_abandoned(const struct scan *scan, const FTSENT *entry)
{
	return !scan->sweep->is_read_only && entry->fts_statp->st_uid == scan->uid &&
	       timespec_to_nanos(entry->fts_statp->st_mtim) <
		       MIN(scan->sweep->get_time(), clock_get_nanos(CLOCK_REALTIME)) -
			       ABANDONED_AGE;
}

static void visit_file(struct scan *scan, const FTSENT *entry)
{
	if (layout_is_staged_name(entry->fts_name) && is_abandoned(scan, entry))
		unlink(entry->fts_path);
	const char *extension = layout_get_extension(entry->fts_name);
	bool is_store_file =
		extension ? scan->sweep->is_store_extension(scan->sweep->context, extension)
			  : layout_is_segment_name(entry->fts_name);
	if (entry->fts_statp->st_uid != scan->uid || !is_store_file)
		return;

	vector_push(
		&scan->files,
		(struct file_entry){
			.time = timespec_to_nanos(entry->fts_statp->st_mtim),
			.size = round_up_to_blocks((uint64_t)entry->fts_statp->st_size),
			.path = arena_copy_string(&scan->paths, text_from_string(entry->fts_path)),
		});
}

static void visit_entry(struct scan *scan, FTS *tree, FTSENT *entry)
{
	int level = entry->fts_level;
	bool is_foreign_directory =
		level == LAYOUT_FILE_LEVEL ||
		(level == LAYOUT_KIND_LEVEL && !layout_is_kind_name(entry->fts_name));
	if (entry->fts_info == FTS_F && level == LAYOUT_FILE_LEVEL) {
		visit_file(scan, entry);
	} else if (entry->fts_info == FTS_D && is_foreign_directory) {
		fts_set(tree, entry, FTS_SKIP);
	} else if (entry->fts_info == FTS_DP && level != LAYOUT_TENANT_LEVEL &&
		   !is_foreign_directory) {
		bool is_removed = is_abandoned(scan, entry) && !rmdir(entry->fts_path);
		scan->result->remaining.services += level == LAYOUT_SERVICE_LEVEL && !is_removed;
	}
}

static int compare_times(const void *left, const void *right)
{
	const struct file_entry *a = left, *b = right;
	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return strcmp(a->path, b->path);
}

/* Fills `scan->files`, oldest first. */
static int list_files(struct scan *scan)
{
	char *roots[] = { (char *)scan->sweep->directory, nullptr };
	FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, nullptr);
	if (!tree)
		return -errno;
	for (FTSENT *entry; (entry = fts_read(tree));)
		visit_entry(scan, tree, entry);
	int err = -errno; /* fts_read() clears it at the end of the tree */
	fts_close(tree);
	if (vector_has_failed(&scan->files) || scan->paths.failed)
		return -ENOMEM;
	if (!vector_is_empty(&scan->files))
		qsort(scan->files.items, vector_get_count(&scan->files), sizeof(struct file_entry),
		      compare_times);
	return err;
}

/*
 * A file from the future, such as one of an earlier release or another host, would outlive all
 * others. It gets a time just before the sweep, and keeps its order among such files.
 */
static void redate_future_files(struct scan *scan)
{
	int64_t future = scan->sweep->get_time() + SECOND;
	bool has_changed = false;
	VECTOR_FOR_EACH(file, &scan->files) {
		if (file->time < future)
			continue;
		file->time = scan->sweep->limits.counted_before -
			     (vector_get_end(&scan->files) - file) * MICROSECOND;
		struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
					    { file->time / SECOND, file->time % SECOND } };
		utimensat(AT_FDCWD, file->path, times, AT_SYMLINK_NOFOLLOW);
		has_changed = true;
	}
	if (has_changed)
		qsort(scan->files.items, vector_get_count(&scan->files), sizeof(struct file_entry),
		      compare_times);
}

static void count_files(struct scan *scan, int64_t before)
{
	VECTOR_FOR_EACH(file, &scan->files) {
		if (file->time >= before)
			break;
		scan->result->remaining.bytes += file->size;
		scan->result->remaining.files++;
	}
}

static uint64_t get_allowed_amount(struct sweep_quota quota, uint64_t amount)
{
	return amount > quota.max ? quota.target : quota.max;
}

static void remove_oldest_files(struct scan *scan)
{
	const struct sweep_limits *limits = &scan->sweep->limits;
	struct sweep_result *result = scan->result;
	struct disk_usage *usage = &result->remaining;
	uint64_t max_bytes = get_allowed_amount(limits->bytes, usage->bytes);
	uint64_t max_files = get_allowed_amount(limits->files, usage->files);
	int64_t protected_from = MIN(limits->protected_from, limits->counted_before);

	VECTOR_FOR_EACH(file, &scan->files) {
		bool is_expired = file->time < limits->expired_before;
		bool is_over_quota = usage->bytes > max_bytes || usage->files > max_files;
		if (file->time >= protected_from || (!is_expired && !is_over_quota)) {
			usage->oldest_time = file->time;
			return;
		}
		bool is_removed = !unlink(file->path);
		if (!is_removed && errno != ENOENT)
			continue;
		usage->bytes -= file->size;
		usage->files--;
		result->removed_bytes += is_removed ? file->size : 0;
		*(is_expired ? &result->expired_count : &result->evicted_count) += is_removed;
	}
}

int sweep_run(const struct sweep *sweep, struct sweep_result *result)
{
	*result = (struct sweep_result){};
	struct scan scan = { .sweep = sweep, .result = result, .uid = geteuid() };
	int err = list_files(&scan);
	if (!err && sweep->is_read_only) {
		count_files(&scan, INT64_MAX);
	} else if (!err) {
		redate_future_files(&scan);
		count_files(&scan, sweep->limits.counted_before);
		remove_oldest_files(&scan);
	}
	vector_free(&scan.files);
	arena_free(&scan.paths);
	return err;
}
