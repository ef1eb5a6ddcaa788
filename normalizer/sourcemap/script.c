#include "normalizer/sourcemap/script.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/heap.h"
#include "base/limits.h"
#include "base/url.h"

static constexpr size_t INITIAL_TAIL_SIZE = 4 * KIB;

static struct file_stamp get_file_stamp(const struct stat *status)
{
	return (struct file_stamp){ status->st_dev, status->st_ino, (uint64_t)status->st_size,
				    timespec_to_nanos(status->st_ctim) };
}

bool script_is_current(const struct script *script)
{
	for (size_t i = 0;
	     i < MIN(script->file_count, ARRAY_SIZE(script->files)) && !script->needs_reload; i++) {
		struct stat status;
		struct file_stamp now = stat(script->files[i].path, &status)
						? (struct file_stamp){}
						: get_file_stamp(&status);
		if (memcmp(&now, &script->files[i].file_stamp, sizeof(now)) != 0)
			return false;
	}
	return !script->needs_reload;
}

static bool is_transient_error(int err)
{
	return err == -ENOMEM || err == -EMFILE || err == -ENFILE || err == -EIO;
}

/* Returns what roots_open() does. */
static int open_and_track(struct script *script, const struct roots *roots, text_t name,
			  size_t *size)
{
	char path[PATH_MAX];
	if (!roots_locate(roots, name, path))
		return -EXDEV;

	struct stat status = {};
	int fd = roots_open(roots, path, &status);
	struct tracked_file file = { strdup(path), get_file_stamp(&status) };
	if (file.path)
		script->files[script->file_count++] = file;
	if (fd >= 0)
		script->changed_nanos = MAX(script->changed_nanos, file.file_stamp.changed_nanos);
	/* Two changes within a tick can leave the same stamp. */
	script->needs_reload |= !file.path || is_transient_error(fd) ||
				llabs(clock_get_nanos(CLOCK_REALTIME) -
				      file.file_stamp.changed_nanos) < FILE_TIME_RESOLUTION;
	*size = file.file_stamp.size;
	return fd;
}

static int read_tail(struct buffer *out, int fd, size_t file_size, size_t size)
{
	buffer_clear(out);
	if (size > MAX_MAP_BYTES)
		return -E2BIG;
	char *destination =
		buffer_reserve(out, size + KIB); /* with capacity for the parser's padding */
	if (!destination)
		return -ENOMEM;
	prefer_huge_pages(destination, size);
	out->size = size;
	return pread(fd, destination, size, (off_t)(file_size - size)) == (ssize_t)size ? 0 : -EIO;
}

/* The URL in a comment that ends `line`, if there is one. */
static text_t parse_url_comment(text_t line)
{
	if (text_ends_with(line, TEXT("*/")))
		line = text_trim((text_t){ line.data, line.size - 2 });
	text_t key = TEXT("sourceMappingURL="), url = TEXT("");
	for (const char *cursor; (cursor = memmem(line.data, line.size, key.data, key.size));) {
		text_t before = text_trim((text_t){ line.data, (size_t)(cursor - line.data) });
		line = text_skip(line, (size_t)(cursor - line.data) + key.size);
		if (text_ends_with(before, TEXT("//#")) || text_ends_with(before, TEXT("//@")) ||
		    text_ends_with(before, TEXT("/*#")))
			url = text_trim(line);
	}
	/* With a quote after it, it is part of a string. */
	bool is_code = text_contains(url, TEXT("\"")) || text_contains(url, TEXT("`")) ||
		       text_contains(url, TEXT("'"));
	text_t data = url;
	bool is_json = text_starts_with(text_cut(&data, ','), TEXT("data:application/json")) &&
		       (text_starts_with(data, TEXT("{")) || text_starts_with(data, TEXT("%7")));
	return is_code && !is_json ? TEXT("") : url;
}

/*
 * Searches the last line of code and any comments after it. Returns false if `tail` is too short.
 */
static bool find_url(text_t tail, bool is_whole, text_t *url)
{
	*url = TEXT("");
	while ((tail = text_trim(tail)).size) {
		const char *newline = memrchr(tail.data, '\n', tail.size);
		if (!newline && !is_whole)
			return false;
		size_t start = newline ? (size_t)(newline - tail.data) : 0;
		text_t line = text_trim(text_skip(tail, start));
		*url = parse_url_comment(line);
		if (url->size || !text_starts_with(line, TEXT("//")))
			return true;
		tail.size = start;
	}
	return is_whole;
}

static int read_declaration(int fd, size_t size, struct buffer *tail, text_t *url)
{
	for (size_t tail_size = INITIAL_TAIL_SIZE;; tail_size *= 16) {
		int err = read_tail(tail, fd, size, MIN(tail_size, size));
		if (err || find_url(buffer_get_text(tail), tail_size >= size, url))
			return err;
	}
}

static int load_inline(struct script *script, text_t url, text_t name)
{
	struct buffer json = {};
	bool is_base64 = text_ends_with(text_cut(&url, ','), TEXT(";base64"));
	bool decoded = is_base64 ? base64_decode(&json, url) : percent_decode(&json, url);
	int err = json.failed ? -ENOMEM
		  : decoded   ? source_map_parse(&script->map, &json, name)
			      : -EINVAL;
	buffer_free(&json);
	return err;
}

static int load_file(struct script *script, const struct roots *roots, const struct buffer *name)
{
	size_t size;
	struct buffer json = {};
	int fd = name->failed ? -ENOMEM
			      : open_and_track(script, roots, buffer_get_text(name), &size);
	int err = fd < 0 ? fd : read_tail(&json, fd, size, size);
	close_fd(&fd);
	if (!err)
		err = source_map_parse(&script->map, &json, buffer_get_text(name));
	buffer_free(&json);
	return err;
}

static bool is_not_found_error(int err)
{
	return err == -ENOENT || err == -ENOTDIR || err == -EACCES || err == -ELOOP ||
	       err == -ENAMETOOLONG;
}

static int load_map(struct script *script, const struct roots *roots, text_t name, text_t url)
{
	if (text_starts_with(url, TEXT("data:")))
		return load_inline(script, url, name);

	struct buffer path = {};
	int err = -ENOENT;
	if (url.size) {
		append_resolved_url(&path, name, url_strip_query(url));
		err = load_file(script, roots, &path);
	}
	if (is_not_found_error(err) || err == -EXDEV) {
		path.size = 0;
		buffer_append_text(&path, name);
		buffer_puts(&path, ".map");
		int sibling_error = load_file(script, roots, &path);
		err = is_not_found_error(sibling_error) ? err : sibling_error;
	}
	buffer_free(&path);
	return err;
}

/* `tail` may be the whole script already. */
static int read_arrows(arrow_vector *arrows, struct buffer *tail, int fd, size_t size)
{
	int err = tail->size < size ? read_tail(tail, fd, size, size) : 0;
	if (!err)
		arrows_find(arrows, text_strip_bom(buffer_get_text(tail)));
	return vector_has_failed(arrows) ? -ENOMEM : err;
}

void script_load(struct script *script, const struct roots *roots, text_t name)
{
	size_t size;
	struct buffer tail = {};
	text_t url = TEXT("");
	int fd = open_and_track(script, roots, name, &size);
	int err = fd < 0 ? fd : read_declaration(fd, size, &tail, &url);
	/* Some hosts have the maps but not the scripts. */
	if (!err || is_not_found_error(err))
		err = load_map(script, roots, name, url);
	if (!err && fd >= 0 && !vector_is_empty(&script->map.names))
		err = read_arrows(&script->map.arrows, &tail, fd, size);
	close_fd(&fd);

	if (is_not_found_error(err))
		script->verdict = url.size ? STACKPIPE_MISSING : STACKPIPE_NONE_DECLARED;
	else
		script->verdict = !err		  ? STACKPIPE_MAPPED
				  : err == -EXDEV ? STACKPIPE_OUTSIDE_ROOTS
						  : STACKPIPE_INVALID;
	script->needs_reload |= is_transient_error(err);
	if (err)
		source_map_free(&script->map);
	buffer_free(&tail);
}

void script_load_from_archive(struct script *script, text_t name, int archive_fd,
			      const struct stackpipe_script_map *range)
{
	struct buffer entry = {};
	int err = range->offset > MAX_MAP_BYTES
			  ? -EINVAL
			  : read_tail(&entry, archive_fd, range->offset + range->size, range->size);
	text_t source = buffer_get_text(&entry);
	if (!err)
		err = load_inline(script, text_cut(&source, '\n'), name);
	if (!err && source.size)
		err = source_map_set_content(&script->map, name, source);
	script->verdict = err ? STACKPIPE_INVALID : STACKPIPE_MAPPED;
	script->needs_reload = is_transient_error(err);
	if (err)
		source_map_free(&script->map);
	buffer_free(&entry);
}

int64_t script_get_change_time(struct script *script)
{
	while (script->walked_count < script->file_count) {
		int64_t swapped = path_get_swap_time(script->files[script->walked_count++].path);
		script->changed_nanos = MAX(script->changed_nanos, swapped);
	}
	return script->changed_nanos;
}

void script_free(struct script *script)
{
	source_map_free(&script->map);
	while (script->file_count)
		free(script->files[--script->file_count].path);
	*script = (struct script){};
}
