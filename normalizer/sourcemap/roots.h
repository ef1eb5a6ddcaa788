/* The directories that may be read for one profile. Every file is opened through here. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/vector.h"

static constexpr int64_t FILE_TIME_RESOLUTION =
	20 * MILLISECOND; /* the coarsest resolution of file timestamps */

/* The producer of a profile. */
struct origin {
	text_t tenant, service, version;
	int64_t started_nanos; /* of a live producer, or 0 */
};

struct root {
	text_t from, real_from;
	const char *directory;
	text_t real_directory;
	bool is_versioned;
	int64_t swapped_nanos; /* of `directory`, for a live producer */
};

struct roots {
	VECTOR(struct root) entries;
	uint64_t hash; /* of their names and real directories */
	struct arena arena;
};

/* Each of `specs` is [FROM=]DIR. Returns false when out of memory. */
bool roots_expand(struct roots *roots, const char *const *specs, size_t count,
		  const struct origin *origin);
void roots_free(struct roots *roots);

/*
 * Writes the local `path` of a normalized path or URL. Returns its root, or nullptr if none
 * matches.
 */
const struct root *roots_locate(const struct roots *roots, text_t name, char path[PATH_MAX]);

/*
 * Returns a descriptor or a negative errno: -EXDEV if symlinks resolve outside the roots, and
 * -EINVAL if `path` is not a regular file.
 */
int roots_open(const struct roots *roots, const char *path, struct stat *status);

/* Returns the DIR of a spec, and sets `from` unless it has none. */
text_t root_split(const char *spec, text_t *from);

/* The time at which a symlink or directory in `path` was last replaced, judging by timestamps. */
int64_t path_get_swap_time(const char *path);
