#pragma once

#include "symbolizer/elf_file.h"
#include "symbolizer/lookup.h"

/*
 * Emits the files, lines and inlined calls of the lookups that the DWARF in `elf` covers. Their
 * symbols must be assigned. `supplement` is the file that dwz shares between several, or nullptr.
 */
void dwarf_resolve(Elf *elf, Elf *supplement, struct lookup_batch *batch);
