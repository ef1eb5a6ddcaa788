#pragma once

#include "symbolizer/lookup.h"

/* Descriptors, or -1 for a file that is absent. */
struct elf_files {
	int binary, debug, supplement;
};

/*
 * Resolves virtual addresses from the Go table, the symbol tables and, if `uses_dwarf`, DWARF. The
 * files are mapped, so a file that changes can crash the calling process.
 */
void elf_resolve(struct elf_files files, bool uses_dwarf, struct lookup_batch *batch);
