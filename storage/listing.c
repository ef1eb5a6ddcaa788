#include "storage/listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "storage/segment_index.h"

/* A change within this time of the previous one may leave a directory's timestamp as it was. */
static constexpr int64_t MAX_TIMESTAMP_GRANULARITY = 2 * SECOND;

static const char *join_path(struct listing *listing, text_t directory, const char *name)
{
	char *path = ARENA_NEW(listing->arena, char, directory.size + strlen(name) + 2);
	const char *slash = !directory.size || text_ends_with(directory, TEXT("/")) ? "" : "/";
	if (path)
		stpcpy(stpcpy(mempcpy(path, directory.data, directory.size), slash), name);
	return path;
}

static int check_allocations(const struct listing *listing, struct error *error)
{
	return vector_has_failed(&listing->entries) || listing->arena->failed
		       ? error_set_no_memory(error)
		       : 0;
}

int listing_push_segment(struct listing *listing, const char *path, struct error *error)
{
	segment_index index = {};
	int err = segment_index_read(&index, AT_FDCWD, path);
	while (!err && !vector_is_empty(&index)) {
		struct segment_member member = vector_pop(&index);
		char name[NAME_MAX + 1];
		segment_member_format_name(&member, name);
		text_t directory = { path, (size_t)(basename(path) - path) };
		if (listing->select_name(listing->context, name))
			vector_push(&listing->entries,
				    (struct listing_entry){ join_path(listing, directory, name),
							    path, member.source_size });
	}
	vector_free(&index);
	if (err == -ENOMSG)
		vector_push(&listing->entries, (struct listing_entry){ path });
	else if (err && err != -ENOENT) /* retention may have removed it */
		return error_set_path(error, -err, "", path,
				      err == -EBADMSG ? "the segment's index is damaged"
						      : strerror(-err));
	return check_allocations(listing, error);
}

/* Replaces `segment_paths`, and pushes the other entries if `pushes_files`. */
static int read_entries(struct listing *listing, DIR *stream, const char *directory,
			string_vector *segment_paths, bool pushes_files)
{
	text_t prefix = text_from_string(directory);
	vector_clear(segment_paths);
	for (const struct dirent *entry; errno = 0, (entry = readdir(stream));) {
		const char *name = entry->d_name;
		if (name[0] == '.')
			continue;
		if (entry->d_type != DT_DIR && layout_has_segment_extension(name))
			vector_push(segment_paths, join_path(listing, prefix, name));
		else if (pushes_files && listing->select_name(listing->context, name))
			vector_push(&listing->entries,
				    (struct listing_entry){ join_path(listing, prefix, name) });
	}
	return vector_has_failed(segment_paths) || listing->arena->failed ? -ENOMEM : -errno;
}

static bool may_have_changed_since(const char *directory, int64_t time)
{
	struct stat status;
	return stat(directory, &status) ||
	       timespec_to_nanos(status.st_ctim) > time - MAX_TIMESTAMP_GRANULARITY;
}

/*
 * One pass of readdir() can miss both a segment that is linked during it and the sources that are
 * then unlinked. That segment exists before a second pass starts, so the second pass has it.
 */
static int read_directory(struct listing *listing, const char *directory,
			  string_vector *segment_paths)
{
	int64_t start_time = clock_get_nanos(CLOCK_REALTIME);
	DIR *stream = opendir(directory);
	if (!stream)
		return errno == ENOENT ? 0 : -errno;
	int err = read_entries(listing, stream, directory, segment_paths, true);
	if (!err && may_have_changed_since(directory, start_time)) {
		rewinddir(stream);
		err = read_entries(listing, stream, directory, segment_paths, false);
	}
	closedir(stream);
	return err;
}

/* A file is popped before a member with the same path. */
static int compare_entries_descending(const void *left, const void *right)
{
	const struct listing_entry *a = left, *b = right;
	int order = strcmp(b->path, a->path);
	return order ? order : !a->segment_path - !b->segment_path;
}

int listing_push_directory(struct listing *listing, const char *directory, struct error *error)
{
	uint32_t start = vector_get_count(&listing->entries);
	string_vector segment_paths = {};
	int err = read_directory(listing, directory, &segment_paths);
	if (err)
		error_record_path(error, -err, "", directory, strerror(-err));
	VECTOR_FOR_EACH(path, &segment_paths) {
		if (!err && listing->select_name(listing->context, basename(*path)))
			err = listing_push_segment(listing, *path, error);
	}
	vector_free(&segment_paths);
	if (!err)
		err = check_allocations(listing, error);
	if (!err && vector_get_count(&listing->entries) > start)
		qsort(listing->entries.items + start, vector_get_count(&listing->entries) - start,
		      sizeof(struct listing_entry), compare_entries_descending);
	return err;
}
