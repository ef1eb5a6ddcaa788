#include "symbolizer/lookup.h"

#include <stdlib.h>

struct line_header {
	uint32_t frame, start_line, line, is_go;
	uint32_t sizes[3];
};

static int compare_lookups(const void *a, const void *b)
{
	const struct lookup *left = a, *right = b;
	return (left->address > right->address) - (left->address < right->address);
}

void lookup_batch_sort(struct lookup_batch *batch)
{
	if (!vector_is_empty(&batch->lookups))
		qsort(batch->lookups.items, vector_get_count(&batch->lookups),
		      sizeof(struct lookup), compare_lookups);
}

void lookup_batch_free(struct lookup_batch *batch)
{
	vector_free(&batch->lookups);
	buffer_free(&batch->results);
}

struct lookup *lookup_batch_find(const struct lookup_batch *batch, uint64_t address)
{
	uint32_t low = 0, high = vector_get_count(&batch->lookups);
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (batch->lookups.items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return batch->lookups.items + low;
}

void lookup_batch_offer_symbol(struct lookup_batch *batch, const struct code_symbol *symbol)
{
	struct lookup *lookup = lookup_batch_find(batch, symbol->start);
	if (lookup == vector_get_end(&batch->lookups) || lookup->address >= symbol->end)
		return;
	const struct code_symbol *best = &lookup->symbol;
	if (!best->end || symbol->start > best->start ||
	    (symbol->start == best->start && symbol->rank > best->rank))
		lookup->symbol = *symbol;
}

void lookup_batch_assign_symbols(struct lookup_batch *batch)
{
	struct code_symbol nearest = {};
	VECTOR_FOR_EACH(lookup, &batch->lookups) {
		if (lookup->symbol.end)
			nearest = lookup->symbol;
		else if (lookup->address < nearest.end)
			lookup->symbol = nearest;
	}
}

void lookup_emit_line(struct lookup_batch *batch, struct lookup *lookup, struct resolved_line *line)
{
	const text_t texts[] = { line->name, line->system_name, line->file };
	struct line_header header = { lookup->frame, line->start_line, line->line, line->is_go };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		header.sizes[i] = (uint32_t)MIN(texts[i].size, MAX_SYMBOL_SIZE);
	buffer_append(&batch->results, &header, sizeof(header));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		buffer_append(&batch->results, texts[i].data, header.sizes[i]);
	lookup->line_count++;
}

bool lookup_take_line(text_t *results, struct resolved_line *line)
{
	struct line_header header;
	if (results->size < sizeof(header))
		return false;
	memcpy(&header, results->data, sizeof(header));
	*results = text_skip(*results, sizeof(header));
	*line = (struct resolved_line){ header.frame, header.start_line, header.line,
					header.is_go };
	text_t *texts[] = { &line->name, &line->system_name, &line->file };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		if (header.sizes[i] > results->size)
			return false;
		*texts[i] = (text_t){ results->data, header.sizes[i] };
		*results = text_skip(*results, header.sizes[i]);
	}
	return true;
}
