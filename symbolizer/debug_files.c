/* The search paths are those of GDB's "Debugging Information in Separate Files". */
#include "symbolizer/debug_files.h"

#include <elfutils/libdwelf.h>
#include <isa-l/crc.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/limits.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

struct debug_search {
	const struct file_access *access;
	struct build_id build_id;
	uint32_t crc; /* identifies the file if there is no build id */
	int fd;
	Elf *elf;
	char path[PATH_MAX];
};

static bool has_crc(int fd, uint32_t expected)
{
	uint8_t block[64 * KIB];
	uint32_t crc = 0;
	ssize_t size;
	for (off_t offset = 0; offset < (off_t)MAX_INPUT_BYTES &&
			       (size = pread(fd, block, sizeof(block), offset)) > 0;
	     offset += size)
		crc = crc32_gzip_refl(crc, block, (uint64_t)size);
	return crc == expected;
}

/* Does nothing once a file is found. */
PRINTF(2) static void try_path(struct debug_search *search, const char *format, ...)
{
	if (search->elf)
		return;
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(search->path, sizeof(search->path), format, arguments);
	va_end(arguments);

	search->fd = file_access_open(search->access, search->path, 0);
	Elf *elf = search->fd < 0 ? nullptr : elf_open_copied(search->fd, &(size_t){});
	bool is_debug_file =
		elf_find_section(elf, ".symtab") || elf_find_section(elf, "debug_info");
	if (is_debug_file && (*search->build_id.digits ? strcmp(elf_get_build_id(elf).digits,
								search->build_id.digits) == 0
						       : has_crc(search->fd, search->crc))) {
		search->elf = elf;
		return;
	}
	elf_end(elf);
	close_fd(&search->fd);
}

/* Searches by build id, then for `link` beside `path`. */
static void find_debug_file(struct debug_search *search, const char *path, const char *link)
{
	const char *id = search->build_id.digits;
	int directory_size = (int)(basename(path) - path);
	search->fd = -1;
	if (*id)
		try_path(search, DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
	if (!link)
		return;
	try_path(search, "%.*s%s", *link == '/' ? 0 : directory_size, path, link);
	try_path(search, "%.*s.debug/%s", directory_size, path, link);
	try_path(search, DEBUG_DIRECTORY "%.*s%s", directory_size, path, link);
}

void debug_files_open(struct elf_files *files, Elf *elf, const char *path,
		      const struct file_access *access)
{
	struct debug_search debug = { access, elf_get_build_id(elf), .fd = -1 };
	if (!elf_find_section(elf, "debug_info"))
		find_debug_file(&debug, path, dwelf_elf_gnu_debuglink(elf, &debug.crc));
	files->debug = debug.fd;

	text_t rest = elf_get_section_bytes(
		elf_find_section(debug.elf ? debug.elf : elf, ".gnu_debugaltlink"));
	text_t link = text_cut(&rest, '\0');
	if (rest.size) {
		struct debug_search supplement = { access, build_id_encode(rest) };
		find_debug_file(&supplement, debug.elf ? debug.path : path, link.data);
		files->supplement = supplement.fd;
		elf_end(supplement.elf);
	}
	elf_end(debug.elf);
}
