#pragma once

#include "symbolizer/elf_file.h"
#include "symbolizer/elf_symbols.h"
#include "symbolizer/file_access.h"

/* Opens the separate debug file and the dwz supplement of `elf`, whose path is `path`. */
void debug_files_open(struct elf_files *files, Elf *elf, const char *path,
		      const struct file_access *access);
