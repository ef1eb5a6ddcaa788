/*
 * A segment is a zstd file of two frames. The first is a skippable frame, which other tools ignore,
 * with the index of the segment's members. The second is one OTLP message, with a ResourceProfiles
 * for each member in the same order. Integers are little-endian.
 *
 *	| 0x184D2A50 | frame size | "SPINDEX1" | XXH3 of the members | struct segment_member... |
 *	0            4            8            16                    24
 *
 * A segment is never modified, and only retention removes it.
 */
#pragma once

#include <stackpipe/profile.h>

#include "base/error.h"
#include "base/vector.h"
#include "storage/layout.h"

constexpr uint32_t SEGMENT_MAX_MEMBERS = 16384;

/* The formats that are compacted. OTLP keeps more of a profile, so it sorts first. */
enum source_format : uint64_t {
	SOURCE_OTLP,
	SOURCE_PPROF,
	SOURCE_FORMAT_COUNT,
};

/* The TIME-ID of a stored file's name. */
struct member_key {
	int64_t time_nanos;
	uint8_t id[STACKPIPE_ID_SIZE];
};

struct segment_member {
	struct member_key key;
	enum source_format format;
	uint32_t source_size;
	/* The index of its first mapping, which pprof takes for the main binary, or 0. */
	uint32_t main_mapping;
};

static_assert(sizeof(struct segment_member) == 40);

/* Sorted by key, with no duplicate. */
typedef VECTOR(struct segment_member) segment_index;

/* Orders by time and then by id, as names sort. Both point to a struct member_key. */
int member_key_compare(const void *left, const void *right);

/* Sets `key` and `format`. Returns false unless `name` is that of a stored pprof or OTLP file. */
bool segment_member_parse_name(struct segment_member *member, const char *name);

/* Writes the name that the member's source file had. */
void segment_member_format_name(const struct segment_member *member,
				char name[static NAME_MAX + 1]);

/* Appends the skippable frame of `index`, which is not empty, and writes the segment's name. */
void segment_index_encode(const segment_index *index, struct buffer *file,
			  char name[static NAME_MAX + 1]);

/*
 * Replaces `index` with the one that `file` starts with. Returns 0, -ENOMEM, -ENOMSG if `file` has
 * no index, or -EBADMSG if its index is damaged.
 */
[[nodiscard]] int segment_index_decode(segment_index *index, text_t file);

/* The same for the file `path`, relative to `directory`. It reads only the index. */
[[nodiscard]] int segment_index_read(segment_index *index, int directory, const char *path);

/* Returns nullptr if `index` has no member with `key`. */
const struct segment_member *segment_index_find(const segment_index *index,
						const struct member_key *key);

/*
 * Finds the segment that has replaced the stored file `path`. Returns 0, -ENOENT if there is none,
 * or another negative errno.
 */
[[nodiscard]] int segment_locate(const char *path, char segment_path[static PATH_MAX]);
