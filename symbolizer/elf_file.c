#include "symbolizer/elf_file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbolizer/registers.h"

static constexpr size_t MAX_TABLE_SIZE = 256 * MIB;

static const char *get_section_name(Elf *elf, const Elf64_Shdr *header)
{
	const char *name = elf_strptr(elf, elf64_getehdr(elf)->e_shstrndx, header->sh_name);
	return name ? name : "";
}

static bool is_unwind_section(const char *name)
{
	static const char *const parts[] = { ".eh_frame", ".gopclntab", ".go.module", ".noptrdata",
					     ".gnu_debug" };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		if (strstr(name, parts[i]))
			return true;
	}
	return false;
}

/* An upper bound of what libelf and libdw copy. A sparse file can declare sections of any size. */
static size_t get_table_size(Elf *elf, const Elf64_Ehdr *file_header, size_t file_size)
{
	const Elf64_Shdr *names = elf64_getshdr(elf_getscn(elf, file_header->e_shstrndx));
	if (!names || names->sh_size > MAX_TABLE_SIZE)
		return file_size;
	if (names->sh_flags & SHF_COMPRESSED)
		return SIZE_MAX;
	size_t size = names->sh_size;
	bool has_eh_frame = false;
	for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		const char *name = header ? get_section_name(elf, header) : "";
		has_eh_frame |= strcmp(name, ".eh_frame") == 0;
		if (header && (header->sh_type == SHT_NOTE || is_unwind_section(name)))
			size += MIN(header->sh_size, MAX_TABLE_SIZE + 1);
	}
	/* Without that section, libdw follows the program header and reads the rest of the file. */
	GElf_Phdr segment;
	for (int i = 0; !has_eh_frame && gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_GNU_EH_FRAME)
			return file_size;
	}
	return size;
}

Elf *elf_open_copied(int fd, size_t *table_size)
{
	Elf64_Ehdr header;
	struct stat status;
	if (fstat(fd, &status) || pread(fd, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
	    header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != NATIVE_ELF_MACHINE ||
	    header.e_ident[EI_DATA] != ELFDATA2LSB || (header.e_shoff && !header.e_shnum) ||
	    header.e_phnum == PN_XNUM)
		return nullptr;
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, nullptr);
	*table_size = elf && elf64_getehdr(elf)
			      ? get_table_size(elf, &header, (size_t)status.st_size)
			      : SIZE_MAX;
	if (*table_size <= MAX_TABLE_SIZE && *table_size != (size_t)status.st_size)
		return elf;
	elf_end(elf);
	/* libelf leaks the sections that it has read before it reads the whole file. */
	elf = *table_size <= MAX_TABLE_SIZE ? elf_begin(fd, ELF_C_READ, nullptr) : nullptr;
	elf_rawfile(elf, nullptr);
	return elf;
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
	for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		if (header && header->sh_type != SHT_NOBITS &&
		    text_ends_with(text_from_string(get_section_name(elf, header)),
				   text_from_string(name)))
			return section;
	}
	return nullptr;
}

text_t elf_get_section_bytes(Elf_Scn *section)
{
	const Elf_Data *data = elf_rawdata(section, nullptr);
	return data && data->d_buf ? (text_t){ data->d_buf, data->d_size } : TEXT("");
}

struct build_id build_id_encode(text_t bytes)
{
	struct build_id id;
	hex_encode(id.digits, bytes.data, MIN(bytes.size, MAX_BUILD_ID_SIZE));
	return id;
}

struct build_id elf_get_build_id(Elf *elf)
{
	const void *bytes = "";
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
	return build_id_encode((text_t){ bytes, (size_t)MAX(size, 0) });
}
