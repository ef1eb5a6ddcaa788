/* The function table of Go 1.20 and later, `.gopclntab`, which survives stripping. */
#pragma once

#include "symbolizer/elf_file.h"
#include "symbolizer/lookup.h"

/* Points into the sections of an open ELF file. */
struct go_table {
	text_t bytes; /* empty if the file has no table */
	uint64_t text_address;
	text_t function_data; /* holds the trees of inlined calls; may be empty */
};

struct go_frame_layout {
	bool is_outermost;
	int32_t size; /* of the frame at this address; negative if unknown */
};

/* Reads `function_data` only if `is_for_names`. */
struct go_table go_table_load(Elf *elf, bool is_for_names);

/* Returns false if no Go function covers `address`. */
bool go_table_get_frame_layout(const struct go_table *table, uint64_t address,
			       struct go_frame_layout *layout);

/* Emits the source lines of `lookup`, if a Go function covers it. */
void go_table_resolve(const struct go_table *table, struct lookup_batch *batch,
		      struct lookup *lookup);
