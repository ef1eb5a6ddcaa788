#include "normalizer/sourcemap/roots.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/url.h"

text_t root_split(const char *spec, text_t *from)
{
	text_t directory = text_from_string(spec);
	if (strchr(spec, '=') && access(spec, F_OK))
		*from = text_cut(&directory, '=');
	return directory;
}

static bool is_one_component(text_t value)
{
	return value.size && !TEXT_IS(value, ".") && !TEXT_IS(value, "..") &&
	       !memchr(value.data, '/', value.size) && !memchr(value.data, '\0', value.size);
}

/*
 * Returns false if a placeholder has no usable value. `*trusted_size` gets the length of the
 * directories before the first that a producer names.
 */
static bool expand_placeholders(struct buffer *out, text_t pattern, const struct origin *origin,
				size_t *trusted_size)
{
	const struct {
		text_t placeholder, value;
	} fields[] = { { TEXT("{tenant}"), origin->tenant },
		       { TEXT("{service}"), origin->service },
		       { TEXT("{version}"), origin->version } };
	size_t slash = 0;
	*trusted_size = SIZE_MAX;
	while (pattern.size) {
		size_t i = 0;
		while (i < ARRAY_SIZE(fields) && !text_starts_with(pattern, fields[i].placeholder))
			i++;
		bool is_field = i < ARRAY_SIZE(fields);
		if (is_field && !is_one_component(fields[i].value))
			return false;
		if (is_field && i)
			*trusted_size = MIN(*trusted_size, slash);
		buffer_append_text(out, is_field ? fields[i].value : (text_t){ pattern.data, 1 });
		slash = pattern.data[0] == '/' ? out->size : slash;
		pattern = text_skip(pattern, is_field ? fields[i].placeholder.size : 1);
	}
	return true;
}

static text_t copy_to_arena(struct roots *roots, text_t text)
{
	const char *copy = arena_copy_string(&roots->arena, text);
	return text_from_string(copy ? copy : "");
}

/* A symlink whose name a producer chose must not resolve outside the operator's directory. */
static bool is_inside_trusted_prefix(const char *directory, size_t trusted_size, text_t real)
{
	char parent[PATH_MAX], real_parent[PATH_MAX];
	snprintf(parent, sizeof(parent), "%.*s.", (int)MIN(trusted_size, PATH_MAX), directory);
	return trusted_size == SIZE_MAX ||
	       (realpath(parent, real_parent) &&
		path_is_under(real, text_from_string(real_parent), &real));
}

static text_t make_absolute(struct roots *roots, text_t name, struct buffer *scratch)
{
	char base[PATH_MAX + 1] = "/";
	if (!text_starts_with(name, TEXT("/")) && getcwd(base, PATH_MAX))
		memcpy(base + strlen(base), "/", sizeof("/"));
	size_t start = scratch->size;
	if (url_has_scheme(name))
		append_script_location(scratch, name);
	else
		append_joined_path(scratch, text_from_string(base), name);
	return copy_to_arena(roots, text_skip(buffer_get_text(scratch), start));
}

static void add_root(struct roots *roots, const char *spec, const struct origin *origin,
		     struct buffer *scratch)
{
	text_t from = {}, directory = root_split(spec, &from);
	struct root root = { .is_versioned = text_contains(directory, TEXT("{version}")) };
	char real[PATH_MAX];
	size_t trusted_size, unused;
	scratch->size = 0;
	if (!expand_placeholders(scratch, directory, origin, &trusted_size))
		return;
	root.directory = copy_to_arena(roots, buffer_get_text(scratch)).data;
	if (!realpath(root.directory, real) ||
	    !is_inside_trusted_prefix(root.directory, trusted_size, text_from_string(real)))
		return;
	root.real_directory = copy_to_arena(roots, text_from_string(real));
	if (origin->started_nanos && !root.is_versioned && strcmp(real, root.directory) != 0)
		root.swapped_nanos = path_get_swap_time(root.directory);

	scratch->size = 0;
	if (!expand_placeholders(scratch, from.size ? from : directory, origin, &unused))
		return;
	root.from = make_absolute(roots, copy_to_arena(roots, buffer_get_text(scratch)), scratch);
	/* Node names a script by its real path. */
	root.real_from = from.size ? root.from : root.real_directory;
	vector_push(&roots->entries, root);
	roots->hash = XXH3_64bits_withSeed(root.from.data, root.from.size, roots->hash);
	roots->hash = XXH3_64bits_withSeed(real, strlen(real), roots->hash);
}

bool roots_expand(struct roots *roots, const char *const *specs, size_t count,
		  const struct origin *origin)
{
	struct buffer scratch = {};
	roots_free(roots);
	for (size_t i = 0; i < count; i++)
		add_root(roots, specs[i], origin, &scratch);
	bool failed = scratch.failed || vector_has_failed(&roots->entries) || roots->arena.failed;
	buffer_free(&scratch);
	return !failed;
}

void roots_free(struct roots *roots)
{
	roots->hash = 0;
	vector_free(&roots->entries);
	arena_free(&roots->arena);
}

const struct root *roots_locate(const struct roots *roots, text_t name, char path[PATH_MAX])
{
	const struct root *best = nullptr;
	text_t rest, shortest = { "", PATH_MAX };
	VECTOR_FOR_EACH(root, &roots->entries) {
		if ((path_is_under(name, root->from, &rest) ||
		     path_is_under(name, root->real_from, &rest)) &&
		    rest.size < shortest.size) {
			best = root;
			shortest = rest;
		}
	}
	if (!best || memchr(shortest.data, '\0', shortest.size))
		return nullptr;
	int size = snprintf(path, PATH_MAX, "%s/%.*s", best->real_directory.data,
			    (int)shortest.size, shortest.data);
	return size < PATH_MAX ? best : nullptr;
}

static bool is_inside(const struct roots *roots, const char *link)
{
	char real[PATH_MAX];
	ssize_t size = readlink(link, real, sizeof(real));
	text_t rest;
	VECTOR_FOR_EACH(root, &roots->entries) {
		if (size > 0 &&
		    path_is_under((text_t){ real, (size_t)size }, root->real_directory, &rest))
			return true;
	}
	return false;
}

/* O_PATH pins the file without opening it, so it is checked first, and cannot be swapped after. */
int roots_open(const struct roots *roots, const char *path, struct stat *status)
{
	char link[32];
	int path_fd = open(path, O_PATH | O_CLOEXEC);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	int err = path_fd < 0 || fstat(path_fd, status) ? -errno : 0;
	if (!err)
		err = !is_inside(roots, link) ? -EXDEV : S_ISREG(status->st_mode) ? 0 : -EINVAL;
	int fd = err ? -1 : open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close_fd(&path_fd);
	return err ? err : fd < 0 ? -errno : fd;
}

/*
 * Retargeting a symlink creates a new one. A rename changes a directory's ctime but not its mtime.
 * So do chmod and an overlay's copy-up, but only a rename also modifies the parent at that time.
 */
int64_t path_get_swap_time(const char *path)
{
	char prefix[PATH_MAX];
	struct stat parent, component;
	int64_t latest = 0;
	if (stat(*path == '/' ? "/" : ".", &parent))
		return 0;
	for (const char *end = path; *end; parent = component) {
		end = strchrnul(end + 1, '/');
		snprintf(prefix, sizeof(prefix), "%.*s", (int)(end - path), path);
		if (lstat(prefix, &component))
			break;
		int64_t changed = timespec_to_nanos(component.st_ctim);
		bool was_renamed =
			changed > timespec_to_nanos(component.st_mtim) &&
			llabs(changed - timespec_to_nanos(parent.st_mtim)) < FILE_TIME_RESOLUTION;
		if (S_ISLNK(component.st_mode) || was_renamed)
			latest = MAX(latest, changed);
		if (S_ISLNK(component.st_mode) && stat(prefix, &component))
			break;
	}
	return latest;
}
