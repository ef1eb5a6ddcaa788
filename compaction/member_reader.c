#include "compaction/member_reader.h"

#include <fcntl.h>
#include <stdio.h>

#define FOR_EACH_CACHED_SEGMENT(cached, members)                                                   \
	for (struct cached_segment *cached = (members)->cache;                                     \
	     (cached) < (members)->cache + ARRAY_SIZE((members)->cache); (cached)++)

static bool is_same_directory(const char *a, const char *b)
{
	return text_equal((text_t){ a, (size_t)(basename(a) - a) },
			  (text_t){ b, (size_t)(basename(b) - b) });
}

/* Files are read in name order, so a segment that ends before `key` is not needed again. */
static bool is_exhausted(const struct cached_segment *cached, const char *path,
			 const struct member_key *key)
{
	const segment_index *index = &cached->segment.index;
	return vector_is_empty(index) || !is_same_directory(cached->path, path) ||
	       member_key_compare(&vector_get_end(index)[-1].key, key) < 0;
}

static struct cached_segment *open_segment(struct member_reader *members, const char *path,
					   const struct member_key *key)
{
	struct cached_segment *slot = nullptr;
	FOR_EACH_CACHED_SEGMENT(cached, members)
	{
		if (strcmp(cached->path, path) == 0)
			return cached;
		if (!slot && is_exhausted(cached, path, key))
			slot = cached;
	}
	slot = slot ? slot : members->cache + ARRAY_SIZE(members->cache) - 1;
	snprintf(slot->path, sizeof(slot->path), "%s", path);
	error_clear(&slot->error);
	(void)!segment_open_file(&slot->segment, AT_FDCWD, path, &slot->error);
	return slot;
}

/* For a file that was removed after it was listed. Returns nullptr and sets `*err` on failure. */
static struct cached_segment *find_segment(struct member_reader *members, const char *path,
					   const struct member_key *key, int *err)
{
	FOR_EACH_CACHED_SEGMENT(cached, members)
	{
		if (is_same_directory(cached->path, path) &&
		    segment_index_find(&cached->segment.index, key))
			return cached;
	}
	char segment_path[PATH_MAX];
	*err = segment_locate(path, segment_path);
	return *err ? nullptr : open_segment(members, segment_path, key);
}

static int extract_member(struct cached_segment *cached, const struct member_key *key, text_t *otlp,
			  struct error *error)
{
	struct error cause = cached->error;
	const struct segment_member *member = segment_index_find(&cached->segment.index, key);
	if (!member)
		error_record(&cause, EBADMSG, "the segment's index has changed");
	else if (!segment_extract(&cached->segment, member, otlp, &cause))
		return 0;
	return error_set(error, -cause.code, "in %s: %s", basename(cached->path), cause.message);
}

int member_reader_read(struct member_reader *members, struct member_location location,
		       struct reader *reader, struct stackpipe_writer *writer, int64_t time_nanos)
{
	int err = location.segment_path ? -ENOENT
					: read_profile(reader, location.path, writer, time_nanos);
	struct segment_member member;
	if (err != -ENOENT || !segment_member_parse_name(&member, basename(location.path)))
		return err;

	reader->result = (struct read_result){};
	struct cached_segment *cached =
		location.segment_path ? open_segment(members, location.segment_path, &member.key)
				      : find_segment(members, location.path, &member.key, &err);
	if (!cached)
		return error_set(&reader->result.error, -err, "%s", strerror(-err));
	text_t otlp = {};
	err = extract_member(cached, &member.key, &otlp, &reader->result.error);
	if (!err)
		err = read_profile_from_memory(reader, otlp, writer, member.key.time_nanos);
	if (!err && time_nanos) {
		reader->info.time_nanos = time_nanos;
		reader->info.start_time_nanos = 0;
	}
	return err;
}

void member_reader_free(struct member_reader *members)
{
	FOR_EACH_CACHED_SEGMENT(cached, members)
	segment_free(&cached->segment);
}
