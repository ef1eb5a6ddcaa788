#include "storage/segment_index.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/intern.h"

static constexpr uint32_t SKIPPABLE_FRAME_MAGIC = 0x184D2A50;
static constexpr char INDEX_TAG[] = "SPINDEX1";

struct index_header {
	uint32_t magic;
	uint32_t frame_size; /* of what follows this field */
	char tag[sizeof(INDEX_TAG) - 1];
	uint64_t checksum;
};

static constexpr size_t FRAME_START = offsetof(struct index_header, tag);
static constexpr size_t MAX_INDEX_SIZE =
	sizeof(struct index_header) + SEGMENT_MAX_MEMBERS * sizeof(struct segment_member);

static const char *const source_extensions[SOURCE_FORMAT_COUNT] = {
	[SOURCE_OTLP] = ".otlp",
	[SOURCE_PPROF] = ".pb.gz",
};

int member_key_compare(const void *left, const void *right)
{
	const struct member_key *a = left, *b = right;
	if (a->time_nanos != b->time_nanos)
		return a->time_nanos < b->time_nanos ? -1 : 1;
	return memcmp(a->id, b->id, sizeof(a->id));
}

void segment_member_format_name(const struct segment_member *member, char name[static NAME_MAX + 1])
{
	layout_format_profile_name(name, member->key.time_nanos, member->key.id,
				   source_extensions[member->format]);
}

bool segment_member_parse_name(struct segment_member *member, const char *name)
{
	if (!layout_parse_profile_name(name, &member->key.time_nanos, member->key.id) ||
	    member->key.time_nanos < 0)
		return false;
	/* Formatting it again also refuses a date such as February 30. */
	for (member->format = 0; member->format < SOURCE_FORMAT_COUNT; member->format++) {
		char expected_name[NAME_MAX + 1];
		segment_member_format_name(member, expected_name);
		if (strcmp(name, expected_name) == 0)
			return true;
	}
	return false;
}

void segment_index_encode(const segment_index *index, struct buffer *file,
			  char name[static NAME_MAX + 1])
{
	struct index_header header = {
		.magic = SKIPPABLE_FRAME_MAGIC,
		.frame_size = (uint32_t)(sizeof(header) - FRAME_START + index->bytes.size),
		.checksum = XXH3_64bits(index->items, index->bytes.size),
	};
	memcpy(header.tag, INDEX_TAG, sizeof(header.tag));
	buffer_append(file, &header, sizeof(header));
	buffer_append_text(file, buffer_get_text(&index->bytes));
	struct layout_time_range range = { index->items->key.time_nanos,
					   vector_get_end(index)[-1].key.time_nanos };
	layout_format_segment_name(name, range, header.checksum);
}

/* Sets `*size` to that of the header and the members. */
static int decode_header(struct index_header *header, text_t file, size_t *size)
{
	if (file.size < sizeof(*header))
		return -ENOMSG;
	memcpy(header, file.data, sizeof(*header));
	if (header->magic != SKIPPABLE_FRAME_MAGIC ||
	    memcmp(header->tag, INDEX_TAG, sizeof(header->tag)) != 0)
		return -ENOMSG;
	*size = FRAME_START + header->frame_size;
	bool is_valid = *size > sizeof(*header) && *size <= MAX_INDEX_SIZE &&
			(*size - sizeof(*header)) % sizeof(struct segment_member) == 0;
	return is_valid ? 0 : -EBADMSG;
}

int segment_index_decode(segment_index *index, text_t file)
{
	struct index_header header;
	size_t size;
	vector_clear(index);
	int err = decode_header(&header, file, &size);
	if (err)
		return err;
	text_t members = { file.data + sizeof(header), size - sizeof(header) };
	if (size > file.size || XXH3_64bits(members.data, members.size) != header.checksum)
		return -EBADMSG;
	if (!buffer_append_text(&index->bytes, members))
		return -ENOMEM;
	VECTOR_FOR_EACH(member, index) {
		if (member->format >= SOURCE_FORMAT_COUNT || member->key.time_nanos < 0 ||
		    (member > index->items && member_key_compare(member - 1, member) >= 0))
			return -EBADMSG;
	}
	return 0;
}

/* Replaces the content of `prefix` with up to `size` bytes from the start of a regular file. */
static int read_prefix(int fd, struct buffer *prefix, size_t size)
{
	buffer_clear(prefix);
	if (!buffer_reserve(prefix, size))
		return -ENOMEM;
	ssize_t read_size = pread(fd, prefix->data, size, 0);
	prefix->size = (size_t)MAX(read_size, 0);
	return read_size < 0 ? -errno : 0;
}

int segment_index_read(segment_index *index, int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	struct buffer prefix = {};
	struct index_header header;
	size_t size = 0;
	int err = read_prefix(fd, &prefix, sizeof(header));
	if (!err)
		err = decode_header(&header, buffer_get_text(&prefix), &size);
	if (!err)
		err = read_prefix(fd, &prefix, size);
	if (!err)
		err = segment_index_decode(index, buffer_get_text(&prefix));
	buffer_free(&prefix);
	close_fd(&fd);
	return err;
}

const struct segment_member *segment_index_find(const segment_index *index,
						const struct member_key *key)
{
	return vector_is_empty(index) ? nullptr
				      : bsearch(key, index->items, vector_get_count(index),
						sizeof(*index->items), member_key_compare);
}

/* Returns 0 if the file `path` is a segment that has `key`, and -ENOENT if it is not. */
static int search_segment(const char *path, const struct member_key *key)
{
	const char *name = basename(path);
	struct layout_time_range range;
	if (!layout_is_segment_name(name) || !layout_parse_time_range(name, &range) ||
	    key->time_nanos < range.first || key->time_nanos > range.last)
		return -ENOENT;
	segment_index index = {};
	int err = segment_index_read(&index, AT_FDCWD, path);
	if (!err && !segment_index_find(&index, key))
		err = -ENOENT;
	vector_free(&index);
	return err;
}

int segment_locate(const char *path, char segment_path[static PATH_MAX])
{
	struct segment_member member;
	const char *name = basename(path);
	size_t directory_length = (size_t)(name - path);
	if (!segment_member_parse_name(&member, name) || directory_length + NAME_MAX >= PATH_MAX)
		return -ENOENT;
	snprintf(segment_path, PATH_MAX, "%.*s.", (int)directory_length, path);
	DIR *directory = opendir(segment_path);
	if (!directory)
		return -errno;

	int result = -ENOENT;
	for (const struct dirent *entry; result && (entry = readdir(directory));) {
		snprintf(segment_path + directory_length, NAME_MAX + 1, "%s", entry->d_name);
		int err = search_segment(segment_path, &member.key);
		result = err == -ENOENT ? result : err;
	}
	closedir(directory);
	return result;
}
