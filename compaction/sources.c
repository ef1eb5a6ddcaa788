#include "compaction/sources.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct file_access file_access_from_status(const struct stat *status)
{
	return (struct file_access){ status->st_uid, status->st_gid,
				     status->st_mode & ACCESSPERMS };
}

bool file_access_equal(struct file_access a, struct file_access b)
{
	return a.owner == b.owner && a.group == b.group && a.mode == b.mode;
}

static bool is_plugin_file(const struct compaction *compaction, const char *name)
{
	VECTOR_FOR_EACH(extension, &compaction->plugin_extensions) {
		if (strcmp(layout_get_extension(name), *extension) == 0)
			return true;
	}
	return false;
}

static int add_entry(struct source_list *list, int directory, const char *name,
		     const struct compaction *compaction)
{
	struct source source = {};
	struct stat status;
	if (layout_is_segment_name(name))
		vector_push(&list->segment_names,
			    arena_copy_string(&list->arena, text_from_string(name)));
	if (!segment_member_parse_name(&source.member, name) ||
	    source.member.key.time_nanos >= compaction->cutoff.collected_before ||
	    is_plugin_file(compaction, name))
		return 0;
	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? 0 : -errno;

	uid_t uid = geteuid();
	source.member.source_size = (uint32_t)MIN(status.st_size, UINT32_MAX);
	source.access = file_access_from_status(&status);
	source.modified_nanos = timespec_to_nanos(status.st_mtim);
	if (S_ISREG(status.st_mode) && (!uid || uid == status.st_uid) &&
	    source.modified_nanos < compaction->cutoff.modified_before)
		vector_push(&list->sources, source);
	return 0;
}

static int compare_sources(const void *left, const void *right)
{
	const struct source *a = left, *b = right;
	int order = member_key_compare(&a->member.key, &b->member.key);
	return order ? order : (int)a->member.format - (int)b->member.format;
}

int source_list_read(struct source_list *list, int directory, const struct compaction *compaction)
{
	struct dirent **entries;
	int count = scandirat(directory, ".", &entries, nullptr, nullptr), err = 0;
	if (count < 0)
		return errno == ENOENT ? 0 : -errno;
	for (int i = 0; i < count; i++) {
		err = err ? err : add_entry(list, directory, entries[i]->d_name, compaction);
		free(entries[i]);
	}
	free((void *)entries);
	if (vector_has_failed(&list->sources) || vector_has_failed(&list->segment_names) ||
	    list->arena.failed)
		return -ENOMEM;
	if (!vector_is_empty(&list->sources))
		qsort(list->sources.items, vector_get_count(&list->sources), sizeof(struct source),
		      compare_sources);
	return err;
}

void source_list_free(struct source_list *list)
{
	vector_free(&list->sources);
	vector_free(&list->segment_names);
	arena_free(&list->arena);
}

struct source *source_list_seek(const struct source_list *list, const struct member_key *key)
{
	uint32_t low = 0, high = vector_get_count(&list->sources);
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (member_key_compare(&list->sources.items[middle].member.key, key) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return list->sources.items + low;
}
