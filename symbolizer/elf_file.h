/* The parts of an ELF file that both unwinding and symbolization read. */
#pragma once

#include <gelf.h>

#include "base/text.h"

static constexpr size_t MAX_BUILD_ID_SIZE = 64;

struct build_id {
	char digits[2 * MAX_BUILD_ID_SIZE + 1]; /* empty if there is none */
};

/*
 * Opens a 64-bit ELF file of this architecture. Sections are copied when they are first used, so a
 * later change to the file cannot fault. Returns nullptr for any other file, and for one whose
 * unwind tables and notes are over the limit. `*table_size` is their size.
 */
Elf *elf_open_copied(int fd, size_t *table_size);

/* Returns the first section that has content and whose name ends with `name`, or nullptr. */
Elf_Scn *elf_find_section(Elf *elf, const char *name);

/* Empty if `section` is nullptr or cannot be read. */
text_t elf_get_section_bytes(Elf_Scn *section);

struct build_id build_id_encode(text_t bytes);
struct build_id elf_get_build_id(Elf *elf);
