#include "analysis/sources.h"

#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <unistd.h>

#include "normalizer/sourcemap/script.h"

static constexpr off_t MAX_SOURCE_FILE_BYTES = 256 * MIB;

uint32_t sources_add(struct sources *sources, text_t path)
{
	if (!blob_set_get_count(&sources->paths) && !blob_set_reset(&sources->paths))
		return 0;
	return blob_intern(&sources->paths, path);
}

/* Returns why the file cannot be read, or nullptr. A profile can name any path, even a device. */
static const char *read_file(struct buffer *text, const char *path)
{
	struct stat status;
	if (stat(path, &status))
		return strerror(errno);
	if (!S_ISREG(status.st_mode))
		return "not a regular file";
	if (status.st_size > MAX_SOURCE_FILE_BYTES)
		return "larger than the limit of 256 MiB";
	char *data = buffer_reserve(text, (size_t)status.st_size);
	int fd = data ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
	ssize_t size = fd < 0 ? -1 : read(fd, data, (size_t)status.st_size);
	close_fd(&fd);
	text->size = (size_t)MAX(size, 0);
	return size < 0 ? strerror(errno) : nullptr;
}

struct map_search {
	struct sources *sources;
	const struct options *options;
	struct roots roots;
	uint32_t missing_count;
};

/* Fills the file at `path`, if it is missing, with the map's source at `index`. */
static void offer_content(struct map_search *search, text_t path, struct source_map *map,
			  uint32_t index)
{
	uint32_t id = blob_find(&search->sources->paths, path);
	struct source_file *file = &search->sources->files.items[id];
	const struct source_content *content =
		id && *file->problem ? sources_content_get(&map->content, index) : nullptr;
	if (!content || !content->text.size)
		return;
	sources_content_set_default(&search->sources->contents, id,
				    buffer_get_text(&content->text));
	*file->problem = '\0';
	search->missing_count -= search->missing_count > 0;
}

static void search_script(struct map_search *search, text_t name)
{
	struct script script = { .map.needs_content = true };
	script_load(&script, &search->roots, name);
	for (uint32_t i = 0; i < vector_get_count(&script.map.sources); i++) {
		text_t path = source_map_get_source(&script.map, i);
		offer_content(search, path, &script.map, i);
		for (uint32_t j = 0; j < vector_get_count(&search->options->trim_paths); j++) {
			text_t prefix = text_from_string(search->options->trim_paths.items[j]);
			if (!text_starts_with(path, prefix))
				continue;
			text_t rest = text_skip(path, prefix.size);
			offer_content(search, text_skip(rest, text_starts_with(rest, TEXT("/"))),
				      &script.map, i);
		}
	}
	script_free(&script);
}

/* A profile that was mapped earlier no longer names its scripts, so every .map file is tried. */
static void search_directory(struct map_search *search, const struct root *root)
{
	struct buffer name = {};
	FTS *walk = fts_open((char *[]){ (char *)root->directory, nullptr },
			     FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, nullptr);
	for (const FTSENT *entry; walk && search->missing_count && (entry = fts_read(walk));) {
		text_t path = text_from_string(entry->fts_path);
		if (!entry->fts_level || !text_ends_with(path, TEXT(".map")))
			continue;
		const char *relative = path.data + strlen(root->directory);
		relative += strspn(relative, "/");
		name.size = 0;
		buffer_printf(&name, "%.*s%s%.*s", (int)root->from.size, root->from.data,
			      text_ends_with(root->from, TEXT("/")) ? "" : "/",
			      (int)(strlen(relative) - strlen(".map")), relative);
		search_script(search, buffer_get_text(&name));
	}
	if (walk)
		fts_close(walk);
	buffer_free(&name);
}

static int search_source_maps(struct map_search *search, const struct run *run)
{
	struct stackpipe_options options = options_to_normalizer_options(search->options);
	bool is_ready = roots_expand(&search->roots, options.source_maps, options.source_map_count,
				     &(struct origin){ TEXT(""), TEXT(""), TEXT("") });
	VECTOR_FOR_EACH(script, &run->mapped_scripts) {
		if (is_ready && search->missing_count)
			search_script(search, text_from_string(*script));
	}
	VECTOR_FOR_EACH(root, &search->roots.entries) {
		if (is_ready && search->missing_count)
			search_directory(search, root);
	}
	roots_free(&search->roots);
	return is_ready ? 0 : -ENOMEM;
}

static void load_from_disk(struct sources *sources, uint32_t id)
{
	struct buffer text = {};
	struct source_file *file = &sources->files.items[id];
	const char *problem = id ? read_file(&text, blob_set_get(&sources->paths, id).data)
				 : "the profile names no file";
	if (problem)
		snprintf(file->problem, sizeof(file->problem), "%s", problem);
	else
		sources_content_set_default(&sources->contents, id, buffer_get_text(&text));
	buffer_free(&text);
}

int sources_load(struct sources *sources, const struct run *run, const struct options *options,
		 struct error *error)
{
	uint32_t count = blob_set_get_count(&sources->paths);
	if (!count || blob_set_has_failed(&sources->paths) ||
	    !vector_reset_zeroed(&sources->files, count))
		return error_set_no_memory(error);

	struct map_search search = { sources, options };
	for (uint32_t id = 0; id < count; id++) {
		load_from_disk(sources, id);
		bool is_built_in =
			text_starts_with(blob_set_get(&sources->paths, id), TEXT("node:"));
		search.missing_count += id && *sources->files.items[id].problem && !is_built_in;
	}
	if ((search.missing_count && search_source_maps(&search, run)) ||
	    sources->contents.has_failed)
		return error_set_no_memory(error);
	for (uint32_t id = 0; id < count; id++) {
		struct source_file *file = &sources->files.items[id];
		file->content =
			*file->problem ? nullptr : sources_content_get(&sources->contents, id);
	}
	return 0;
}

void sources_free(struct sources *sources)
{
	sources_content_free(&sources->contents);
	vector_free(&sources->files);
	blob_set_free(&sources->paths);
}

text_t source_file_get_line(const struct source_file *file, uint32_t line)
{
	text_t rest = text_skip(buffer_get_text(&file->content->text),
				file->content->line_offsets.items[line - 1]);
	text_t text = text_cut(&rest, '\n');
	text.size -= text_ends_with(text, TEXT("\r"));
	return text;
}
