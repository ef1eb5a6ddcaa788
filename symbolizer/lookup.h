/*
 * A batch of addresses to symbolize. The batch is sorted, so each symbol source is read once, in
 * its own order, and needs no index.
 */
#pragma once

#include "base/text.h"
#include "base/vector.h"

static constexpr size_t MAX_SYMBOL_SIZE = 16 * KIB; /* longer names and paths are truncated */

struct code_symbol {
	uint64_t start, end;
	text_t name;
	int rank; /* the highest wins among aliases */
};

struct lookup {
	uint64_t address;
	uint64_t map_size; /* of a perf map, when the address was sampled */
	uint32_t frame;
	uint32_t line_count; /* emitted so far */
	uint32_t scope;	     /* the innermost DWARF scope, or 0 */
	struct code_symbol symbol;
};

struct lookup_batch {
	VECTOR(struct lookup) lookups;
	struct buffer results;
};

struct resolved_line {
	uint32_t frame, start_line, line;
	bool is_go;
	text_t name, system_name, file;
};

void lookup_batch_sort(struct lookup_batch *batch);
void lookup_batch_free(struct lookup_batch *batch);

/* Returns the first lookup whose address is at least `address`, or the end. */
struct lookup *lookup_batch_find(const struct lookup_batch *batch, uint64_t address);

#define FOR_EACH_LOOKUP_IN_RANGE(lookup, batch, start, end)                                        \
	for (struct lookup *lookup = lookup_batch_find(batch, start);                              \
	     (lookup) < vector_get_end(&(batch)->lookups) && (lookup)->address < (end);            \
	     (lookup)++)

/* After all symbols are offered, assigning gives each lookup the nearest one that covers it. */
void lookup_batch_offer_symbol(struct lookup_batch *batch, const struct code_symbol *symbol);
void lookup_batch_assign_symbols(struct lookup_batch *batch);

/* Appends `line` to the results. The lines of a lookup are consecutive, the innermost first. */
void lookup_emit_line(struct lookup_batch *batch, struct lookup *lookup,
		      struct resolved_line *line);

/* Takes one line from the front of `results`. Returns false at the end or if it is malformed. */
bool lookup_take_line(text_t *results, struct resolved_line *line);
