/* Symbol tables in text form. Lines that cannot be parsed are skipped. */
#pragma once

#include "symbolizer/lookup.h"

/* Takes a hexadecimal number, with an optional 0x, and the blanks after it. */
bool text_take_hex(text_t *rest, uint64_t *value);

/* A JIT compiler's perf map: `START SIZE NAME`. */
void perf_map_resolve(text_t map, struct lookup_batch *batch);

/* /proc/kallsyms: `ADDRESS TYPE NAME [MODULE]`. */
void kallsyms_resolve(text_t kallsyms, struct lookup_batch *batch);
