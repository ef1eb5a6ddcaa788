#include "symbolizer/text_symbols.h"

#include <ctype.h>

/* kallsyms has no sizes. This keeps an address outside all known code from getting a name. */
static constexpr uint64_t MAX_KERNEL_FUNCTION_SIZE = 256 * KIB;

bool text_take_hex(text_t *rest, uint64_t *value)
{
	size_t start = text_starts_with(*rest, TEXT("0x")) ? 2 : 0, end = start;
	for (*value = 0; end < rest->size && isxdigit((uint8_t)rest->data[end]); end++)
		*value = *value << 4 |
			 (((uint8_t)rest->data[end] & 0xfu) + (rest->data[end] > '9' ? 9 : 0));
	*rest = text_trim(text_skip(*rest, end));
	return end > start && end - start <= 16;
}

static void emit_symbol_names(struct lookup_batch *batch)
{
	VECTOR_FOR_EACH(lookup, &batch->lookups) {
		if (lookup->symbol.name.size)
			lookup_emit_line(batch, lookup,
					 &(struct resolved_line){ .name = lookup->symbol.name });
	}
}

/*
 * Code addresses are reused, so the last line that was written before the sample wins. If there is
 * none, the first later line does: some runtimes write the map only at exit.
 */
void perf_map_resolve(text_t map, struct lookup_batch *batch)
{
	for (text_t rest = text_strip_bom(map); rest.size;) {
		uint64_t offset = map.size - rest.size, start, size;
		text_t line = text_trim(text_cut(&rest, '\n'));
		if (!text_take_hex(&line, &start) || !text_take_hex(&line, &size) || !line.size)
			continue;
		FOR_EACH_LOOKUP_IN_RANGE(lookup, batch, start, start + size)
		{
			if (offset < lookup->map_size || !lookup->symbol.name.size)
				lookup->symbol.name = line;
		}
	}
	emit_symbol_names(batch);
}

void kallsyms_resolve(text_t kallsyms, struct lookup_batch *batch)
{
	while (kallsyms.size) {
		struct code_symbol symbol = {};
		text_t line = text_cut(&kallsyms, '\n');
		if (!text_take_hex(&line, &symbol.start) || !symbol.start || line.size < 3 ||
		    !strchr("tTwW", *line.data))
			continue;
		symbol.end = symbol.start + MAX_KERNEL_FUNCTION_SIZE;
		line = text_skip(line, 2);
		symbol.name = text_cut(&line, '\t');
		symbol.rank = -(int)text_starts_with(symbol.name, TEXT("__"));
		lookup_batch_offer_symbol(batch, &symbol);
	}
	lookup_batch_assign_symbols(batch);
	emit_symbol_names(batch);
}
